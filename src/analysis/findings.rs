//! Pairs of arms -> their comparisons, corrected together, and the warnings that go with them.

use indexmap::IndexSet;
use serde::Serialize;

use super::comparison::{Comparison, Outcome, Scope, signed};
use super::run::WorkCount;
use super::sheet::{Joined, Sheet};
use super::{ALL_SETS, Arm, Table, cause_of, interval, sentence};
use crate::{Error, Problem, Result, Status};

/// Rounding an epoch is no difference in budget.
const BUDGET_TOLERANCE: f64 = 0.01;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Findings {
    pub comparisons: Vec<Comparison>,
    pub warnings: IndexSet<String>,
}

/// Each pair is a baseline and an arm. One that cannot be compared becomes a warning, unless none can.
pub(crate) fn compare(pairs: &[[&Arm; 2]], scope: Scope<'_>) -> Result<Findings> {
    let (mut findings, mut first_error) = (Findings::default(), None);
    let mut last_baseline = None;
    for &[baseline, arm] in pairs {
        if let Err(error) = findings.add(baseline, arm, scope, &mut last_baseline) {
            findings.warnings.insert(format!(
                "{} was not compared with {}: {}.",
                arm.name,
                baseline.name,
                cause_of(&error)
            ));
            first_error.get_or_insert(error);
        }
    }
    if let (Some(error), true) = (first_error, findings.comparisons.is_empty()) {
        return Err(error);
    }
    let corrected =
        interval::holm(&findings.comparisons.iter().map(|comparison| comparison.p_uncorrected).collect::<Vec<_>>());
    let count = corrected.len();
    findings.comparisons.iter_mut().zip(corrected).for_each(|(comparison, p)| comparison.judge(p, count));
    Ok(findings)
}

impl Findings {
    pub(super) fn only_warning(what: &str, error: &Error) -> Self {
        Self { warnings: [sentence(&format!("{what}: {}", cause_of(error)))].into(), ..Self::default() }
    }

    /// Many arms meet one baseline, so its predictions are kept in `last_baseline`.
    fn add<'a>(
        &mut self,
        baseline: &'a Arm,
        arm: &Arm,
        scope: Scope<'_>,
        last_baseline: &mut Option<(&'a Arm, Vec<Sheet>)>,
    ) -> Result<()> {
        [baseline, arm].into_iter().for_each(|arm| self.warn_of_seeds(arm));
        if let Some(empty) = [baseline, arm].into_iter().find(|arm| arm.finished().next().is_none()) {
            return Err(Problem::new(format!("{} has no finished trial", empty.name))
                .hint("run its spec again")
                .into());
        }
        let mut sheets = match last_baseline {
            Some((last, sheets)) if std::ptr::eq(*last, baseline) => sheets.clone(),
            _ => last_baseline.insert((baseline, baseline.sheets(scope.split)?)).1.clone(),
        };
        let baseline_seeds = sheets.len();
        sheets.extend(arm.sheets(scope.split)?);
        let joined = Joined::of(sheets)?;
        let sets = sets_to_compare(&joined, baseline, scope)?;
        self.warn_of_questions(baseline, arm, &joined);
        self.warn_of_budgets(baseline, arm);
        let sides = <[_; 2]>::from(joined.sheets.split_at(baseline_seeds));
        let comparisons =
            sets.into_iter().map(|set| Comparison::of([baseline, arm], sides, joined.questions(), set, scope));
        self.comparisons.extend(comparisons);
        Ok(())
    }

    pub(super) fn warn_of_seeds(&mut self, arm: &Arm) {
        for (status, consequence) in [
            (Status::Failed, "failed, and cannot count"),
            (Status::Pending, "not finished, and cannot count yet"),
            (Status::Collapsed, "collapsed. That counts, but intervals assume no collapse and may not hold"),
        ] {
            let seeds: Vec<_> = arm.seeds_with(status).iter().map(u64::to_string).collect();
            if !seeds.is_empty() {
                let (noun, verb) = if seeds.len() == 1 { ("seed", "has") } else { ("seeds", "have") };
                self.warnings.insert(format!("In {}, {noun} {} {verb} {consequence}.", arm.name, seeds.join(", ")));
            }
        }
    }

    fn warn_of_questions(&mut self, baseline: &Arm, arm: &Arm, joined: &Joined) {
        let (names, shared) = (format!("{} and {}", baseline.name, arm.name), joined.questions().len());
        let differs = |(set, hash): (&String, &String)| arm.questions.get(set).is_some_and(|other| other != hash);
        if joined.left_out > 0 {
            self.warnings
                .insert(format!("{names} answer different questions; only the {shared} that they share are compared."));
        } else if baseline.questions.iter().any(differs) {
            self.warnings.insert(format!(
                "{names} were evaluated on different questions under the same ids, or on different dev splits."
            ));
        }
        if joined.questions().iter().any(|question| question.passage.is_empty()) {
            self.warnings.insert("Questions without a `passage` count as independent; if they share passages, the interval is too narrow.".into());
        }
        if [baseline, arm].iter().any(|arm| arm.finished().count() == 1) {
            self.warnings.insert(
                "With one seed, the interval does not cover seed noise: another seed could turn the verdict.".into(),
            );
        }
    }

    fn warn_of_budgets(&mut self, baseline: &Arm, arm: &Arm) {
        let counts: [(WorkCount, _); 2] =
            [(|work| work.questions_seen, "trained on"), (|work| work.questions_scored, "also scored")];
        for (count, what) in counts {
            let Some((a, b)) = baseline.mean_work(count).zip(arm.mean_work(count)) else { continue };
            if (a - b).abs() > BUDGET_TOLERANCE * a.max(b) {
                self.warnings.insert(format!("Unequal budgets: {} {what} {b:.0} questions and {} {a:.0}, so a difference may come from the work done.", arm.name, baseline.name));
            }
        }
    }

    pub fn table(&self) -> Table {
        let header = [
            "arm",
            "baseline",
            "set",
            "arm %",
            "baseline %",
            "difference",
            "95% interval",
            "p",
            "detectable",
            "wins",
            "losses",
            "verdict",
        ];
        let row = |row: &Comparison| {
            vec![
                row.arm.clone(),
                row.baseline.clone(),
                row.set.clone(),
                row.arm_accuracy.to_string(),
                row.baseline_accuracy.to_string(),
                signed(row.difference),
                format!("{} to {}", signed(row.interval[0]), signed(row.interval[1])),
                if row.p < 0.001 { "<0.001".to_owned() } else { format!("{:.3}", row.p) },
                format!("{:.1}", 100.0 * row.detectable),
                row.wins.to_string(),
                row.losses.to_string(),
                format!("{:?}", row.outcome).to_lowercase(),
            ]
        };
        Table {
            header: header.map(String::from).into(),
            rows: self.comparisons.iter().map(row).collect(),
            figures: 3..11,
        }
    }

    /// For each pair its first comparison, and any other that found a difference.
    pub fn verdicts(&self) -> impl Iterator<Item = &Comparison> {
        let pairs = self.comparisons.chunk_by(|a, b| (&a.arm, &a.baseline) == (&b.arm, &b.baseline));
        pairs.flat_map(|pair| {
            pair[..1]
                .iter()
                .chain(pair[1..].iter().filter(|other| matches!(other.outcome, Outcome::Better | Outcome::Worse)))
        })
    }
}

fn sets_to_compare(joined: &Joined, baseline: &Arm, scope: Scope<'_>) -> Result<Vec<String>, Problem> {
    let labelled = joined.questions().iter().filter(|question| question.label.is_some());
    let mut present: IndexSet<_> = labelled.map(|question| question.set.as_str()).collect();
    if present.is_empty() {
        let problem = Problem::new(format!("they share no labelled {} question", scope.split));
        return Err(problem.hint("questions are matched by `set` and `id`, and one side must give each `label`"));
    }
    let is_single = present.len() == 1 && !present.contains("");
    present.shift_remove("");
    present.sort_by_key(|&set| baseline.questions.get_index_of(set));
    if let Some(stranger) = scope.sets.iter().find(|set| *set != ALL_SETS && !present.contains(set.as_str())) {
        let problem = Problem::new(format!("they share no labelled {} question of `{stranger}`", scope.split));
        return Err(problem.suggest(stranger, present.into_iter().chain([ALL_SETS])));
    }
    let usual = (!is_single).then_some(ALL_SETS).into_iter().chain(present).map(String::from);
    Ok(if scope.sets.is_empty() { usual.collect() } else { scope.sets.to_vec() })
}
