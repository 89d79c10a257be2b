//! Runs and their arms: summaries, comparisons, effects and ensembles.

mod arm;
mod comparison;
mod conclusions;
mod damage;
mod design;
mod effects;
mod ensemble;
mod ensemble_summary;
mod fairness;
mod findings;
mod halving;
mod origin;
mod pairing;
mod prompts;
mod results;
mod run;
mod set_groups;
mod summary;
mod target;
mod verdict;

pub(crate) use arm::{ArmResults, TrialResults, WorkCount, read_texts};
pub(crate) use comparison::{Comparison, Contrast, Decision, Scope};
pub(crate) use conclusions::Conclusions;
pub(crate) use design::Design;
pub(crate) use effects::Effect;
pub(crate) use ensemble::{Ensemble, mix};
pub(crate) use ensemble_summary::EnsembleSummary;
pub(crate) use findings::{Findings, compare};
pub(crate) use halving::{Halving, HalvingPoint};
pub(crate) use origin::Origin;
pub(crate) use prompts::{ModelSpread, PromptRanking, PromptStudy, RankedPair};
pub(crate) use results::{ResultColumn, ResultRow, Results};
pub(crate) use run::{Run, describe_error};
pub(crate) use summary::{ArmSummary, SetAccuracy};
pub(crate) use target::Target;
pub(crate) use verdict::signed;
