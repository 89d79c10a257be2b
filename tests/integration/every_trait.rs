//! The public traits that `plugins.rs` leaves out, each implemented against the public API alone.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tripos::analysis::{Ensembler, Members};
use tripos::augment::{Augmenter, Draft};
use tripos::curriculum::{Difficulty, Turn};
use tripos::data::{Passage, Remarks, Source, Split};
use tripos::encode::{Context, Cut, Frame, Input, Layout, Question, Ranges};
use tripos::learner::{
    Abilities, Answer, Contents, Learner, Model, Query, Setup, Step, StepReport,
};
use tripos::search::{Finished, Point, Search};
use tripos::{
    Backend, Component, Machine, Problem, Registry, Result, RunResult, Seed, Spec, SpecPath, Status,
};

use crate::lab::Lab;

/// The right option is always "pen", in any position. A unit struct, as most of these are.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Pens;

impl Component for Pens {}

impl Source for Pens {
    fn read(&self, _: &mut Remarks) -> Result<Vec<Passage>> {
        let passage = |index: usize| {
            let split = [Split::Train, Split::Dev, Split::Test][index / 6];
            let mut passage =
                Passage::new(index.to_string(), format!("{split} {index}"), Some(split));
            let mut options = ["pen", "hat", "cup"].map(String::from);
            options.rotate_right(index % 3);
            passage.ask("what?", options.into(), Some(index % 3));
            passage
        };
        Ok((0..18).map(passage).collect())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Shout;

impl Component for Shout {}

impl Augmenter for Shout {
    fn fraction(&self) -> f64 {
        0.5
    }

    fn rewrite(&self, drafts: &mut [Draft], _: Seed) -> Result<()> {
        drafts
            .iter_mut()
            .for_each(|draft| draft.question = draft.question.to_uppercase());
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct OptionAlone;

impl Component for OptionAlone {}

impl Layout for OptionAlone {
    fn shortest(&self, _: &Frame) -> usize {
        1
    }

    /// All of a passage's questions go in one input.
    fn arrange(&self, questions: &[Question<'_>], _: &Context) -> Result<Vec<Input>> {
        let mut input = Input::default();
        for question in questions {
            for option in &question.tokens.options {
                let option = input.push(&option[..1], 0);
                input.end_sequence();
                input.add_option(Ranges {
                    summary: option.clone(),
                    option,
                    ..Ranges::default()
                });
            }
            input.end_question(Cut::default());
        }
        Ok(vec![input])
    }
}

/// Goes by the length of a file. Its path lies under `flatten`.
#[derive(Serialize, Deserialize, JsonSchema)]
struct ByFile {
    #[serde(flatten)]
    inner: Script,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Script {
    script: SpecPath,
}

impl Component for ByFile {
    fn files(&self) -> Result<Vec<PathBuf>, Problem> {
        Ok(vec![self.inner.script.to_path_buf()])
    }
}

impl Difficulty for ByFile {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let length = fs::read(&*self.inner.script).unwrap().len();
        Ok(turn
            .questions
            .iter()
            .map(|question| (question % length) as f64)
            .collect())
    }
}

/// Doubles the rate until dev is answered perfectly.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Doubling;

impl Component for Doubling {}

impl Search for Doubling {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        [(
            "train.learning_rate".to_owned(),
            vec![json!(0.05), json!(0.2)],
        )]
        .into()
    }

    fn most_points(&self) -> usize {
        3
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        let point = [(
            "train.learning_rate".to_owned(),
            json!(0.05 * f64::from(1 << finished.len())),
        )]
        .into();
        Ok(Vec::from_iter(
            finished
                .iter()
                .all(|tried| tried.dev < Some(1.0))
                .then_some(point),
        ))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct LastAlone;

impl Component for LastAlone {}

impl Ensembler for LastAlone {
    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem> {
        Ok(members.alone(members.names().len() - 1))
    }
}

/// Answers with the option that was last right.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Parrot;

struct LastAnswer(String);

impl Component for Parrot {}

impl Learner for Parrot {
    fn check(&self, _: &Setup<'_>) -> Result<Abilities> {
        Ok(Abilities::default())
    }

    fn start(&self, _: &Setup<'_>) -> Result<Box<dyn Model>> {
        Ok(Box::new(LastAnswer(String::new())))
    }
}

impl Model for LastAnswer {
    fn step(&mut self, step: &Step<'_>) -> Result<StepReport> {
        let lesson = step.lessons[0];
        self.0.clone_from(&lesson.query.options()[lesson.target]);
        Ok(StepReport::new(0.5))
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let answer = |query: &Query<'_>| {
            Answer::new(
                query
                    .options()
                    .iter()
                    .map(|option| f32::from(*option == self.0))
                    .collect(),
            )
        };
        Ok(questions.iter().map(answer).collect())
    }

    fn save(&mut self, folder: &Path, _: Contents) -> Result<()> {
        fs::write(folder.join("word"), &self.0)
            .map_err(|cause| Problem::new(cause.to_string()).into())
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        self.0 = fs::read_to_string(folder.join("word")).unwrap();
        Ok(())
    }
}

fn registry() -> Registry {
    let mut registry = Registry::builtin();
    registry
        .add_source::<Pens>("pens")
        .add_augmenter::<Shout>("shout")
        .add_layout::<OptionAlone>("option_alone")
        .add_difficulty::<ByFile>("by_file")
        .add_search::<Doubling>("doubling")
        .add_ensembler::<LastAlone>("last_alone")
        .add_learner::<Parrot>("parrot");
    registry
}

fn run(registry: &Registry, lab: &Lab, more: &str) -> RunResult {
    lab.write("own/spec.toml", format!("name = 'own'\nseeds = [1]\ncompare.confirm_seeds = []\ndata.pens = 'pens'\nmodel.pretrained = '../bert'\n{more}"));
    let mut machine = Machine::default();
    machine.runs = lab.path("runs");
    machine.backend = Some(Backend::Flex);
    let result = tripos::run(
        registry,
        &Spec::load(registry, &lab.path("own/spec.toml"), &[]).unwrap(),
        &machine,
    )
    .unwrap();
    assert!(
        result
            .trials
            .iter()
            .all(|trial| trial.status == Status::Done),
        "{:?}",
        result.trials
    );
    result
}

#[test]
fn outside_components_of_every_kind_run_one_study() {
    let lab = Lab::new();
    let spec = "augment = ['shout']\ntrain = { epochs = 10, batch_size = 3 }\nensemble = 'last_alone'\n\
        [variants.alone]\ninput.layout = 'option_alone'\nsweep = 'doubling'\n[variants.parrot]\nlearner = 'parrot'";
    let result = run(&registry(), &lab, spec);
    let trials = result.trials.iter().map(|trial| {
        (
            trial.arm.as_str(),
            trial.questions_seen,
            trial.test.accuracy,
        )
    });
    assert_eq!(
        trials.collect::<Vec<_>>(),
        [
            ("alone[train.learning_rate=0.05]", 90, Some(1.0)),
            ("parrot", 90, Some(1.0))
        ]
    );
    assert_eq!(json!(result)["ensemble"]["weights"], json!([0.0, 1.0]));
}

#[test]
fn a_file_under_flatten_is_found_beside_the_spec_and_hashed() {
    let lab = Lab::new();
    let spec =
        "curriculum = { type = 'competence', difficulty = { type = 'by_file', script = 'order' } }";
    let cached_with = |content| {
        lab.write("own/order", content);
        run(&registry(), &lab, spec).trials[0].cached
    };
    assert_eq!(["ab", "ab", "abc"].map(cached_with), [false, true, false]);
}

#[test]
fn a_component_that_takes_a_built_in_name_gets_trials_of_its_own() {
    let lab = Lab::new();
    let mut replaced = registry();
    replaced.add_layout::<OptionAlone>("paired");
    let cached = [&registry(), &replaced, &replaced, &registry()]
        .map(|registry| run(registry, &lab, "").trials[0].cached);
    assert_eq!(cached, [false, false, true, true]);
}
