//! Pairs of arms -> differences, verdicts and warnings.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::interval::{self, ALPHA, Tally};
use super::run::WorkCount;
use super::sheet::{Joined, Sheet};
use super::{ALL_SETS, Arm, Spread, Table, cause_of};
use crate::data::Split;
use crate::{Error, Prediction, Problem, Result, Status};

/// Rounding an epoch is no difference in budget.
const BUDGET_TOLERANCE: f64 = 0.01;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Findings {
    pub comparisons: Vec<Comparison>,
    pub warnings: IndexSet<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Comparison {
    pub arm: String,
    pub baseline: String,
    pub set: String,
    pub split: Split,
    /// The arm's accuracy minus the baseline's.
    pub difference: f64,
    pub interval: [f64; 2],
    /// Holm-corrected among the comparisons shown together.
    pub p: f64,
    pub p_uncorrected: f64,
    /// A real difference of this size would be found four times in five.
    pub detectable: f64,
    pub outcome: Outcome,
    pub verdict: String,
    pub arm_accuracy: Spread,
    pub baseline_accuracy: Spread,
    pub without_collapsed: Option<f64>,
    pub questions: usize,
    pub passages: usize,
    /// Questions that most of the arm's seeds get right and most of the baseline's get wrong.
    pub wins: usize,
    pub losses: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Decided>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Decided {
    pub won: Vec<QuestionName>,
    pub lost: Vec<QuestionName>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct QuestionName {
    pub set: String,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Better,
    Worse,
    Unclear,
    Tie,
}

/// What to compare on.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// By default each set, and all together if there are several.
    pub sets: &'a [String],
    pub split: Split,
    pub lists_questions: bool,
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
        let (first, rest) = what.split_at(1);
        Self { warnings: [format!("{}{rest}: {}.", first.to_uppercase(), cause_of(error))].into(), ..Self::default() }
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

/// The labelled questions of a set, grouped by passage.
pub(super) struct Passages(Vec<Vec<(usize, usize)>>);

impl Passages {
    pub fn of(questions: &[Prediction], sets: &[String]) -> Self {
        let mut passages = IndexMap::<_, Vec<_>>::new();
        for (row, question) in questions.iter().enumerate().filter(|(_, question)| super::covers(sets, &question.set)) {
            let Some(label) = question.label else { continue };
            let alone = question.passage.is_empty().then_some(row);
            passages.entry((&question.set, &question.passage, alone)).or_default().push((row, label));
        }
        Self(passages.into_values().collect())
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.0.iter().map(|questions| questions.len() as f64).collect()
    }

    pub fn tally(&self, sheets: &[Sheet]) -> Tally {
        let right = |sheet: &Sheet, questions: &[(usize, usize)]| {
            questions.iter().filter(|&&(row, label)| sheet.rows[row].prediction == label).count() as f64
        };
        sheets.iter().map(|sheet| self.0.iter().map(|questions| right(sheet, questions)).collect()).collect()
    }

    fn decided(&self, [baseline, arm]: [&[Sheet]; 2], questions: &[Prediction]) -> Decided {
        let mut decided = Decided::default();
        for &(row, label) in self.0.iter().flatten() {
            let majority = |sheets: &[Sheet]| {
                (2 * sheets.iter().filter(|sheet| sheet.rows[row].prediction == label).count()).cmp(&sheets.len())
            };
            let name = || QuestionName { set: questions[row].set.clone(), id: questions[row].id.clone() };
            match (majority(arm), majority(baseline)) {
                (ours, theirs) if ours.is_gt() && theirs.is_lt() => decided.won.push(name()),
                (ours, theirs) if ours.is_lt() && theirs.is_gt() => decided.lost.push(name()),
                _ => {}
            }
        }
        decided
    }
}

impl Comparison {
    fn of(arms: [&Arm; 2], sheets: [&[Sheet]; 2], questions: &[Prediction], set: String, scope: Scope<'_>) -> Self {
        let passages = Passages::of(questions, std::slice::from_ref(&set));
        let (sizes, tallies, decided) =
            (passages.sizes(), sheets.map(|sheets| passages.tally(sheets)), passages.decided(sheets, questions));
        let count: f64 = sizes.iter().sum();
        let spread = |side: usize, counts: fn(Status) -> bool| {
            let counted = arms[side].finished().zip(&tallies[side]).filter(|(trial, _)| counts(trial.outcome.status));
            Spread::of(counted.map(|(_, right)| right.iter().sum::<f64>() / count))
        };
        let [healthy_baseline, healthy_arm] = [0, 1].map(|side| spread(side, |status| status == Status::Done));
        let has_collapsed = arms.iter().any(|arm| !arm.seeds_with(Status::Collapsed).is_empty());
        // Seed noise says nothing where both arms are the same trials.
        let is_same = sheets[0].len() == sheets[1].len() && tallies[0] == tallies[1];
        let seeds = if is_same { 1 } else { usize::MAX };
        let [first, second] = [0, 1].map(|side| tallies[side].iter().take(seeds).cloned().collect());
        let estimate = interval::estimate(&first, &second, &sizes);
        let [baseline_accuracy, arm_accuracy] =
            [0, 1].map(|side| spread(side, |_| true).expect("both arms have a finished trial"));
        Self {
            arm: arms[1].name.clone(),
            baseline: arms[0].name.clone(),
            set,
            split: scope.split,
            difference: estimate.difference,
            interval: estimate.interval,
            p: estimate.p,
            p_uncorrected: estimate.p,
            detectable: estimate.detectable,
            outcome: Outcome::Unclear,
            verdict: String::new(),
            arm_accuracy,
            baseline_accuracy,
            without_collapsed: healthy_arm
                .zip(healthy_baseline)
                .filter(|_| has_collapsed)
                .map(|(arm, baseline)| arm.mean - baseline.mean),
            questions: count as usize,
            passages: sizes.len(),
            wins: decided.won.len(),
            losses: decided.lost.len(),
            decided: scope.lists_questions.then_some(decided),
        }
    }

    fn judge(&mut self, p: f64, comparisons: usize) {
        self.p = p;
        self.outcome = match (p < ALPHA, self.difference > 0.0) {
            (true, true) => Outcome::Better,
            (true, false) => Outcome::Worse,
            _ if self.detectable == 0.0 => Outcome::Tie,
            _ => Outcome::Unclear,
        };
        let Self { arm, baseline, split, .. } = &*self;
        let on = if self.set == ALL_SETS { format!("on {split}") } else { format!("on {} {split}", self.set) };
        let figures = format!(
            "{} points (95% interval {} to {})",
            signed(self.difference),
            signed(self.interval[0]),
            signed(self.interval[1])
        );
        let mut verdict = match self.outcome {
            Outcome::Better => format!("{arm} is better than {baseline} {on}: {figures}."),
            Outcome::Worse => format!("{arm} is worse than {baseline} {on}: {figures}."),
            Outcome::Tie => format!("{arm} ties with {baseline} {on}: they get as many right on every passage."),
            Outcome::Unclear if self.p_uncorrected < ALPHA => {
                format!(
                    "No clear difference between {arm} and {baseline} {on}: {figures}, but chance would often give that in one of {comparisons} comparisons."
                )
            }
            Outcome::Unclear => format!(
                "No clear difference between {arm} and {baseline} {on}: {figures}. The smallest that this study would reliably detect is {:.1} points.",
                100.0 * self.detectable
            ),
        };
        verdict.extend(
            self.without_collapsed
                .map(|difference| format!(" Without the collapsed trials it is {} points.", signed(difference))),
        );
        self.verdict = verdict;
    }
}

/// In points, with a sign unless it rounds to zero.
fn signed(share: f64) -> String {
    let points = (1000.0 * share).round() / 10.0;
    if points == 0.0 { "0.0".to_owned() } else { format!("{points:+.1}") }
}
