//! Components defined outside the crate, against the public API alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tripos::burn;
use tripos::burn::module::Module;
use tripos::burn::tensor::Tensor;
use tripos::curriculum::{Curriculum, Lesson, Outline, Request, Stage, Turn};
use tripos::data::Passage;
use tripos::encode::Part;
use tripos::nn::{Dense, Head, Init, Pass, Score, States, check_head};
use tripos::{
    Backend, Component, Machine, Predictor, Problem, Registry, Spec, Status, TrialResult,
};

use crate::lab::{Lab, assert_mentions, distance, lines};

/// Scores the mean of the option's states.
#[derive(Serialize, Deserialize, JsonSchema)]
struct MeanOfOption {
    width: usize,
    /// Runs out of memory on a batch of more options than this.
    memory: Option<usize>,
}

#[derive(Module, Debug)]
struct MeanModule {
    hidden: Dense,
    score: Dense,
    memory: usize,
}

impl Component for MeanOfOption {}

impl Head for MeanOfOption {
    type Module = MeanModule;

    fn reads(&self) -> Vec<Part> {
        vec![Part::Option]
    }

    fn build(&self, init: &mut Init) -> MeanModule {
        MeanModule {
            hidden: init.dense(init.hidden, self.width, 0.2),
            score: init.dense(self.width, 1, 0.2),
            memory: self.memory.unwrap_or(usize::MAX),
        }
    }
}

impl Score for MeanModule {
    fn score(&self, states: &States<'_>, _: Pass) -> Tensor<1> {
        let option = states.padded(&[Part::Option]);
        assert!(
            option.values.dims()[0] <= self.memory,
            "CUDA out of memory. Tried to allocate 2.00 GiB"
        );
        let mean: Tensor<2> = option.mean(option.values.clone()).squeeze_dim(1);
        self.score
            .forward(self.hidden.forward(mean).tanh())
            .squeeze_dim(1)
    }
}

/// Breaks one rule.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Broken {
    fault: String,
}

impl Component for Broken {}

impl Curriculum for Broken {
    type State = ();

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(None, None)?])
    }

    fn next(&self, (): &mut (), turn: &Turn<'_>) -> tripos::Result<Request> {
        Ok(match self.fault.as_str() {
            "short" => Request::Train(Vec::new()),
            "target" => Request::Train(vec![Lesson::new(0, 9); turn.size]),
            "stuck" => Request::Score(vec![0]),
            _ => panic!("out of ideas"),
        })
    }
}

fn registry() -> Registry {
    let mut registry = Registry::builtin();
    registry
        .add_head::<MeanOfOption>("mean")
        .add_curriculum::<Broken>("broken");
    registry
}

fn machine(lab: &Lab) -> Machine {
    let mut machine = Machine::default();
    (machine.runs, machine.backend) = (lab.path("runs"), Some(Backend::Flex));
    machine
}

fn run(lab: &Lab, variants: Value) -> Vec<TrialResult> {
    for split in ["train", "dev", "test"] {
        lab.write_passage(&format!("race/{split}/1.txt"), "tom bought the hat", "B");
    }
    let spec = json!({
        "name": "plugins", "seeds": [1], "variants": variants, "data": { "race": { "type": "race", "path": lab.path("race") } },
        "model": { "pretrained": lab.path("bert") }, "train": { "drop_leaked": false, "epochs": 30, "learning_rate": 1e-2, "keep": "last" },
    });
    tripos::run(
        &registry(),
        &Spec::from_json(&registry(), &spec).unwrap(),
        &machine(lab),
    )
    .unwrap()
    .trials
}

#[test]
fn an_outside_head_passes_the_kit_trains_and_reloads() {
    check_head(&MeanOfOption {
        width: 16,
        memory: None,
    })
    .unwrap();
    let lab = Lab::new();
    let trial = run(
        &lab,
        json!({ "mine": { "model": { "head": { "type": "mean", "width": 5 } } } }),
    )
    .remove(0);
    let stored = lines(&std::fs::read_to_string(trial.dir.join("predictions/test.jsonl")).unwrap());

    let mut passage = Passage::new("new", "tom bought the hat", None);
    passage.ask(
        "what did tom buy?",
        ["pen", "hat", "cup", "book"].map(Into::into).into(),
        None,
    );
    let again = Predictor::open(&registry(), &trial.dir, &machine(&lab))
        .unwrap()
        .predict("new", vec![passage])
        .unwrap();
    assert!(again[0].probabilities[1] > 0.5, "{again:?}");
    assert!(distance(&[json!(again[0])], &stored) < 1e-6);
    assert_mentions(
        &lab.refusal(
            &format!("predict --model {} race", trial.dir.display()),
            &[],
        ),
        &["unknown head `mean`"],
    );
}

#[test]
fn a_broken_curriculum_fails_its_own_trial_with_the_cause() {
    let broken = |fault| json!({ "curriculum": { "type": "broken", "fault": fault } });
    let variants = json!({ "a": broken("short"), "b": broken("target"), "c": broken("stuck"), "d": broken("panic"), "sound": {} });
    let trials = run(&Lab::new(), variants);
    for (trial, cause) in trials.iter().zip([
        "wrong number of questions",
        "out of range",
        "never trains",
        "out of ideas",
    ]) {
        assert_eq!(trial.status, Status::Failed);
        assert_mentions(trial.error.as_deref().unwrap(), &[cause]);
    }
    assert_eq!(trials[4].status, Status::Done);
}

#[test]
fn a_trial_that_runs_out_of_memory_tries_smaller_batches() {
    let lab = Lab::new();
    (2..9).for_each(|index| {
        lab.write_passage(
            &format!("race/train/{index}.txt"),
            "tom bought the pen",
            "A",
        )
    });
    let with = |memory: usize| json!({ "model": { "head": { "type": "mean", "width": 5, "memory": memory }, "dropout": 0 } });
    let trials = run(
        &lab,
        json!({ "roomy": with(99), "tight": with(8), "hopeless": with(3) }),
    );
    let read =
        |trial: usize, file: &str| std::fs::read_to_string(trials[trial].dir.join(file)).unwrap();
    assert_mentions(
        &read(1, "log"),
        &["out of memory; trying again with a token budget of 128"],
    );
    assert!(
        distance(
            &lines(&read(0, "predictions/test.jsonl")),
            &lines(&read(1, "predictions/test.jsonl"))
        ) < 1e-3
    );
    assert_mentions(
        trials[2].error.as_deref().unwrap(),
        &["out of memory", "lower `input.max_length`"],
    );
}

/// One release of a head.
macro_rules! release {
    ($name:ident, default width $width:literal) => {
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        struct $name {
            #[schemars(extend("baseline" = 4))]
            width: usize,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { width: $width }
            }
        }

        impl Component for $name {}

        impl Head for $name {
            type Module = MeanModule;

            fn reads(&self) -> Vec<Part> {
                vec![Part::Option]
            }

            fn build(&self, init: &mut Init) -> MeanModule {
                MeanOfOption {
                    width: self.width,
                    memory: None,
                }
                .build(init)
            }
        }
    };
}

release!(Earlier, default width 4);
release!(Later, default width 8);

#[test]
fn a_changed_default_gives_a_new_trial_and_the_old_value_the_old_one() {
    fn train<H: Head + Component>(lab: &Lab, head: &str) -> TrialResult {
        let mut registry = Registry::builtin();
        registry.add_head::<H>("own");
        let mut machine = Machine::default();
        machine.runs = lab.path("runs");
        machine.backend = Some(Backend::Flex);
        let spec = Spec::load(
            &registry,
            &lab.path("spec.toml"),
            &[format!("model.head={head}")],
        )
        .unwrap();
        tripos::run(&registry, &spec, &machine)
            .unwrap()
            .trials
            .remove(0)
    }
    let lab = Lab::new();
    let old = train::<Earlier>(&lab, "own");
    let new = train::<Later>(&lab, "own");
    assert!(new.trained && new.dir != old.dir);
    let as_before = train::<Later>(&lab, "{ type = 'own', width = 4 }");
    assert!(as_before.cached && as_before.dir == old.dir);
}
