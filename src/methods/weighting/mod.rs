//! Ways to weight an ensemble's members.

mod members;
mod methods;

pub use members::{Members, Score};
pub(crate) use methods::register;

use crate::Problem;

crate::component::kind!(
    /// Adds a `type` for `[ensemble]`.
    add_ensembler: Ensembler as Ensembler, "ensemble"
);

/// Chooses an ensemble's weights.
pub trait Ensembler {
    /// The members that its own settings name, if they name any.
    fn members(&self) -> Vec<String> {
        Vec::new()
    }

    /// One weight for each member, none below 0. They are scaled to add up to 1.
    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem>;
}
