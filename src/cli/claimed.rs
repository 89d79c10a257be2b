//! A stored run that a command is about to add to.

use super::versions::announce_versions;
use crate::Result;
use crate::analysis::Run;
use crate::store::{Claim, Store};

/// As [`Run::find`], once no other command adds to it.
pub(super) fn find_claimed<'a>(
    store: &Store,
    argument: &'a str,
) -> Result<(Run, Option<&'a str>, Claim)> {
    let (run, _) = Run::find(store, argument)?;
    let claim = Store::containing(&run.folder.path).claim(&run.record.name)?;
    // The command before may have written a later version.
    let (run, arm) = Run::find(store, argument)?;
    announce_versions(store, [argument]);
    claim.keep(&run.record)?;
    Ok((run, arm, claim))
}
