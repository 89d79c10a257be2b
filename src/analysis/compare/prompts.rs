//! What a sweep over prompts shows: how far each model's accuracy and answers move, and whether their ranking holds.

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::arm::ArmResults;
use super::comparison::{Caveat, Contrast, Scope};
use super::effects::Effect;
use super::run::Run;
use crate::Result;
use crate::analysis::questions::{Texts, hash};
use crate::analysis::stats::{Spread, Tally, estimate_difference, group_by};
use crate::data::Split;
use crate::encode::PROMPT;
use crate::methods::search::{Naming, Point, is_prompt_axis, label, numbered_values, short_names};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PromptStudy {
    pub sets: Vec<String>,
    pub split: Split,
    /// Those that were asked in several ways.
    pub models: Vec<ModelSpread>,
    /// None unless two models answer the same questions.
    pub ranking: Option<PromptRanking>,
    /// The values that tables show by number.
    pub texts: Vec<NumberedText>,
}

/// Accuracies and shares are from 0 to 1, and means over seeds.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ModelSpread {
    pub model: String,
    pub prompts: usize,
    pub mean: f64,
    pub sd: Option<f64>,
    pub lowest: f64,
    pub highest: f64,
    /// The questions whose answer is not the same under all prompts.
    pub flipped: f64,
    /// The same for two prompts, as a mean over all pairs. It does not grow with their number.
    pub flipped_between_two: f64,
    pub arms: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PromptRanking {
    /// By mean accuracy, the best first.
    pub order: Vec<String>,
    /// Those that all of the models were asked with.
    pub prompts: usize,
    /// How many of them give just this order.
    pub same_order: usize,
    pub holds: bool,
    pub pairs: Vec<RankedPair>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RankedPair {
    pub higher: String,
    pub lower: String,
    /// The prompts under which `higher` is ahead, and those under which it is behind.
    pub ahead: usize,
    pub behind: usize,
    /// Of the means. Prompts count as a draw from those that could have been written.
    #[serde(flatten)]
    pub contrast: Contrast,
    #[serde(skip)]
    pub are_neighbours: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct NumberedText {
    pub axis: String,
    pub name: String,
    pub value: Value,
}

/// One arm's answers.
struct Answers<'a> {
    arm: &'a ArmResults,
    /// Where it lies on the prompt's axes, and on the others.
    prompt: Point,
    model: Point,
    /// The same for points that come to one prompt, such as no shots with any `shot_seed`.
    wording: u64,
    /// The same for arms that answer the same questions.
    questions: u64,
    /// By seed, the option that it chose for each question.
    chosen: Vec<Vec<usize>>,
    tally: Tally,
    sizes: Vec<f64>,
    sets: Vec<String>,
}

/// The arms that differ only in their prompts.
struct Model<'a> {
    name: String,
    arms: Vec<&'a Answers<'a>>,
    /// One of them for each wording.
    distinct: Vec<&'a Answers<'a>>,
}

impl PromptStudy {
    /// None unless some model has finished with two prompts.
    pub fn new(run: &Run, texts: &Texts, scope: Scope<'_>) -> Result<Option<Self>> {
        let mut points = run.arms.iter().map(|arm| split_point(run, arm));
        if points.all(|[prompt, _]| prompt.is_empty()) {
            return Ok(None);
        }
        let finished = run
            .arms
            .par_iter()
            .filter(|arm| arm.spread(scope.split, scope.sets).is_some());
        let answers = finished
            .map(|arm| Answers::read(run, arm, texts, scope))
            .collect::<Result<Vec<_>>>()?;
        let models = Model::all(&answers);
        let Some(first) = models
            .iter()
            .find(|model| model.varies())
            .map(|model| model.arms[0])
        else {
            return Ok(None);
        };
        let rivals = models
            .iter()
            .filter(|model| model.arms[0].questions == first.questions);
        let numbered = numbered_values(run.arms.iter().map(|arm| &arm.point));
        let texts = numbered.into_iter().flat_map(|(axis, values)| {
            values.into_iter().map(move |(value, name)| NumberedText {
                axis: axis.to_owned(),
                name,
                value: value.clone(),
            })
        });
        Ok(Some(Self {
            sets: first.sets.clone(),
            split: scope.split,
            models: models
                .iter()
                .filter(|model| model.varies())
                .map(Model::spread)
                .collect(),
            ranking: PromptRanking::new(rivals.collect(), scope.split),
            texts: texts.collect(),
        }))
    }

    /// Gives long values the names that they have in arms' labels.
    pub fn number_values(&self, effects: &mut [Effect]) {
        for Effect { axis, from, to, .. } in effects {
            for value in [from, to] {
                let is_it =
                    |text: &&NumberedText| text.axis == *axis && label(&text.value) == *value;
                if let Some(text) = self.texts.iter().find(is_it) {
                    value.clone_from(&text.name);
                }
            }
        }
    }
}

/// An arm's values on the prompt's axes, and on the others. A learner without a layout ignores the former.
fn split_point(run: &Run, arm: &ArmResults) -> [Point; 2] {
    let is_prompted = |_: &str| {
        let layout = run
            .arm_record(&arm.name)
            .and_then(|record| record.settings.input.get("layout"));
        layout.is_none_or(|layout| layout["type"] == PROMPT)
    };
    let values = arm.point.clone().into_iter();
    values
        .partition(|(axis, _)| is_prompt_axis(axis) && is_prompted(axis))
        .into()
}

impl<'a> Answers<'a> {
    fn read(run: &Run, arm: &'a ArmResults, texts: &Texts, scope: Scope<'_>) -> Result<Self> {
        let files = arm.answers(scope.split)?.files;
        let pooled = arm.labelled(&files, texts).on(scope.sets);
        let ids = pooled.items().map(|item| (&item.asked.set, &item.asked.id));
        let sizes = pooled.sizes();
        let chosen = files.iter().map(|file| {
            pooled
                .items()
                .map(|item| file.rows[item.row].prediction)
                .collect()
        });
        let settings = json!(run.arm_record(&arm.name).map(|record| &record.settings));
        let mut layout = settings["input"]["layout"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        // The record has the shots themselves.
        layout.retain(|key, _| !matches!(key.as_str(), "shots" | "shot_seed" | "share"));
        let [prompt, model] = split_point(run, arm);
        Ok(Self {
            arm,
            prompt,
            model,
            wording: hash((layout, &settings["model"]["head"])),
            questions: hash((Vec::from_iter(ids), sizes.len())),
            chosen: chosen.collect(),
            tally: pooled.tally(&files),
            sets: pooled.sets.clone(),
            sizes,
        })
    }

    /// By passage, as a mean over seeds.
    fn right(&self) -> Vec<f64> {
        let mean = |at: usize| {
            self.tally.iter().map(|right| right[at]).sum::<f64>() / self.tally.len() as f64
        };
        (0..self.sizes.len()).map(mean).collect()
    }

    fn accuracy(&self) -> f64 {
        let right: f64 = self.tally.iter().flatten().sum();
        right / (self.tally.len() as f64 * self.sizes.iter().sum::<f64>())
    }
}

impl<'a> Model<'a> {
    fn all(answers: &'a [Answers<'a>]) -> Vec<Self> {
        let groups = group_by(answers, |one| {
            (&one.arm.variant, Vec::from_iter(&one.model))
        });
        let namings = groups.values().map(|arms| Naming {
            name: &arms[0].arm.name,
            variant: &arms[0].arm.variant,
            label: Some(&arms[0].arm.variant_label),
            point: &arms[0].model,
        });
        let names = short_names(&namings.collect::<Vec<_>>());
        let model = |(name, mut arms): (String, Vec<&'a Answers<'a>>)| {
            let questions = arms[0].questions;
            arms.retain(|one| one.questions == questions);
            let mut seen = IndexSet::new();
            let distinct = arms
                .iter()
                .copied()
                .filter(|one| seen.insert(one.wording))
                .collect();
            Self {
                name,
                arms,
                distinct,
            }
        };
        names
            .into_iter()
            .zip(groups.into_values())
            .map(model)
            .collect()
    }

    fn varies(&self) -> bool {
        self.distinct.len() > 1
    }

    /// A model with one prompt, or none, gives the same answers under all.
    fn under(&self, prompt: &Point) -> Option<&'a Answers<'a>> {
        let mut arms = self.arms.iter().copied();
        arms.find(|one| !self.varies() || one.prompt == *prompt)
    }

    fn spread(&self) -> ModelSpread {
        let accuracies = self.distinct.iter().map(|one| one.accuracy());
        let Spread { mean, sd, .. } =
            Spread::from_values(accuracies.clone()).expect("it has an arm");
        let seeds = self
            .distinct
            .iter()
            .map(|one| one.chosen.len())
            .min()
            .unwrap_or(0);
        let questions = self.distinct[0].chosen[0].len();
        let prompts = self.distinct.len();
        let pairs = |count: usize| (count * (count - 1) / 2) as f64;
        let mut flipped = 0.0;
        let mut flipped_between_two = 0.0;
        for (seed, question) in
            (0..seeds).flat_map(|seed| (0..questions).map(move |question| (seed, question)))
        {
            let mut votes = IndexMap::<_, usize>::new();
            for one in &self.distinct {
                *votes.entry(one.chosen[seed][question]).or_default() += 1;
            }
            flipped += f64::from(votes.len() > 1);
            flipped_between_two +=
                1.0 - votes.into_values().map(pairs).sum::<f64>() / pairs(prompts);
        }
        let asked = (seeds * questions) as f64;
        ModelSpread {
            model: self.name.clone(),
            prompts,
            mean,
            sd,
            lowest: accuracies.clone().fold(1.0, f64::min),
            highest: accuracies.fold(0.0, f64::max),
            flipped: flipped / asked,
            flipped_between_two: flipped_between_two / asked,
            arms: self
                .distinct
                .iter()
                .map(|one| one.arm.name.clone())
                .collect(),
        }
    }
}

/// A model under each of the prompts that all share.
struct Rival<'a> {
    name: &'a str,
    arms: Vec<&'a ArmResults>,
    accuracies: Vec<f64>,
    /// Prompts stand where seeds do, if it has several.
    tally: Tally,
}

impl PromptRanking {
    fn new(models: Vec<&Model<'_>>, split: Split) -> Option<Self> {
        let first = models.iter().find(|model| model.varies())?;
        let mut seen = IndexSet::new();
        let by_prompt: Vec<Vec<_>> = first
            .arms
            .iter()
            .filter_map(|one| {
                models
                    .iter()
                    .map(|model| model.under(&one.prompt))
                    .collect()
            })
            .filter(|all: &Vec<_>| seen.insert(Vec::from_iter(all.iter().map(|one| one.wording))))
            .collect();
        let prompts = by_prompt.len();
        if models.len() < 2 || prompts < 2 {
            return None;
        }
        let mut rivals = Vec::new();
        for (index, model) in models.iter().enumerate() {
            let own = by_prompt.iter().map(|all| all[index]);
            rivals.push(Rival {
                name: &model.name,
                arms: own.clone().map(|one| one.arm).collect(),
                accuracies: own.clone().map(Answers::accuracy).collect(),
                tally: match model.varies() {
                    true => own.map(Answers::right).collect(),
                    false => model.arms[0].tally.clone(),
                },
            });
        }
        let total = |rival: &Rival<'_>| rival.accuracies.iter().sum::<f64>();
        rivals.sort_by(|a, b| total(b).total_cmp(&total(a)));

        let mut pairs = Vec::new();
        for (place, higher) in rivals.iter().enumerate() {
            for (gap, lower) in rivals[place + 1..].iter().enumerate() {
                let both = higher.accuracies.iter().zip(&lower.accuracies);
                let estimate =
                    estimate_difference(&lower.tally, &higher.tally, &first.arms[0].sizes);
                let caveat = Caveat::find(&[&higher.arms[..], &lower.arms].concat(), split);
                pairs.push(RankedPair {
                    higher: higher.name.to_owned(),
                    lower: lower.name.to_owned(),
                    ahead: both.clone().filter(|(own, other)| own > other).count(),
                    behind: both.filter(|(own, other)| own < other).count(),
                    contrast: Contrast::new(&estimate, caveat),
                    are_neighbours: gap == 0,
                });
            }
        }
        Contrast::judge(pairs.iter_mut().map(|pair| &mut pair.contrast));
        let is_in_order = |&prompt: &usize| {
            rivals.is_sorted_by(|a, b| a.accuracies[prompt] > b.accuracies[prompt])
        };
        let same_order = (0..prompts).filter(is_in_order).count();
        Some(Self {
            order: rivals.iter().map(|rival| rival.name.to_owned()).collect(),
            prompts,
            same_order,
            holds: same_order == prompts,
            pairs,
        })
    }
}
