//! The `[data.NAME]` tables with which a spec reads what a bare path holds.

use std::collections::HashSet;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::recognise::{Format, files_of};
use super::table::Shape;
use super::{Passage, Remarks, Split};
use crate::{Problem, Result};

const DEV_SHARE: f64 = 0.1;
const TEST_SHARE: f64 = 0.2;
/// With fewer, a share could come to no passage.
const MIN_PASSAGES: usize = 10;

/// Name -> settings, with a set for each of RACE's levels. `written` is how the spec must spell `path`.
pub(crate) fn describe_sets(
    path: &Path,
    written: &Path,
    shape: &Shape,
    passages: &[Passage],
) -> Result<IndexMap<String, Map<String, Value>>> {
    let files = files_of(path, &mut Remarks::default())?;
    let formats: HashSet<_> = files.iter().map(|(format, _)| *format).collect();
    let (&[format], Some(written)) = (&Vec::from_iter(formats)[..], written.to_str()) else {
        let problem = Problem::in_file(path, "it holds several formats, or its path is not UTF-8");
        return Err(problem.hint("name one file or folder within it").into());
    };
    let kind = match format {
        Format::Race => "race",
        Format::Dream => "dream",
        Format::McTest => "mctest",
        Format::Table => "table",
    };
    let mut source = Map::from_iter([
        ("type".into(), kind.into()),
        ("path".into(), written.into()),
    ]);
    if format == Format::Table {
        source.extend(table_settings(shape));
    }
    let mut levels: IndexSet<_> = passages
        .iter()
        .map(|passage| passage.level.as_deref())
        .collect();
    if format != Format::Race
        || levels.contains(&None)
        || levels.contains(&Some(crate::base::names::ALL_SETS))
    {
        levels = [None].into();
    }
    let set = |level: Option<&str>| {
        let own: Vec<_> = passages
            .iter()
            .filter(|passage| level.is_none() || passage.level.as_deref() == level)
            .collect();
        let mut settings = source.clone();
        settings.extend(level.map(|level| ("level".to_owned(), level.into())));
        settings.extend(splitting(path, &own)?);
        Ok((level.unwrap_or("own").to_owned(), settings))
    };
    levels.into_iter().map(set).collect()
}

/// Only those that are not the default.
fn table_settings(shape: &Shape) -> Map<String, Value> {
    let default = json!(Shape::default());
    let mut settings = json!(shape).as_object().cloned().unwrap_or_default();
    settings.retain(|key, value| *value != default[key]);
    for columns in settings.values_mut().filter_map(Value::as_object_mut) {
        columns.retain(|_, name| !name.is_null());
    }
    settings
}

/// `split`, for those that the passages lack; and `resplit`, if they have none to train on.
fn splitting(path: &Path, passages: &[&Passage]) -> Result<Map<String, Value>, Problem> {
    let mut divided = passages.to_vec();
    divided.retain(|passage| passage.split.is_none_or(|split| split == Split::Train));
    let resplits = divided.is_empty();
    if resplits {
        divided = passages.to_vec();
    }
    let lacks = |split| resplits || passages.iter().all(|passage| passage.split != Some(split));
    let shares = [(Split::Dev, DEV_SHARE), (Split::Test, TEST_SHARE)]
        .into_iter()
        .filter(|&(split, _)| lacks(split));
    let shares: Map<_, _> = shares
        .map(|(split, share)| (split.to_string(), share.into()))
        .collect();
    let labels = || {
        divided
            .iter()
            .flat_map(|passage| &passage.questions)
            .map(|question| question.label)
    };
    let (fault, hint) = if labels().all(|label| label.is_none()) {
        (
            "no question to train on has an answer",
            "name the column with `--column answer=NAME`",
        )
    } else if resplits && labels().any(|label| label.is_none()) {
        (
            "there is no training split, and some questions have no answer",
            "name the file that has answers, to split it",
        )
    } else if !shares.is_empty() && divided.len() < MIN_PASSAGES {
        (
            "there are too few passages to split into train, dev and test",
            "it takes ten; to only evaluate on these, pass them to `tripos evaluate`",
        )
    } else {
        let splits = !shares.is_empty() || divided.iter().any(|passage| passage.split.is_none());
        let settings = [
            splits.then(|| ("split", shares.into())),
            resplits.then(|| ("resplit", true.into())),
        ];
        return Ok(settings
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.to_owned(), value))
            .collect());
    };
    Err(Problem::in_file(path, fault).hint(hint))
}
