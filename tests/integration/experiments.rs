//! The specs that come with Tripos, and those that `init` writes.

use std::fs;
use std::path::Path;

use serde_json::json;
use tripos::{Backend, Machine, Registry, Spec, Status};

use crate::lab::{Lab, assert_mentions, column};
use crate::{tiny_bert, tiny_families};

/// These need PyTorch, so the Python tests run them.
const IN_PYTHON: [&str; 2] = [
    "plugins/python/learners.toml",
    "experiments/gpu/race-deberta.toml",
];

/// Ten passages that differ, each with one question.
fn table(columns: &str) -> String {
    let rows =
        (0..10).map(|index| format!("tom bought the pen {index},what did tom buy?,pen,hat,A\n"));
    format!("{columns}\n{}", rows.collect::<String>())
}

/// A copy of the specs, with toy data where they look for the real.
fn lab_with_specs() -> (Lab, Vec<String>) {
    let lab = tiny_families::lab();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut specs = Vec::new();
    for folder in ["experiments", "plugins/python"] {
        for entry in walkdir::WalkDir::new(root.join(folder)) {
            let file = entry.unwrap().into_path();
            if file
                .extension()
                .is_none_or(|own| own != "toml" && own != "py")
            {
                continue;
            }
            let name = file.strip_prefix(root).unwrap().display().to_string();
            lab.write(
                &name,
                with_toy_models(&lab, &fs::read_to_string(file).unwrap()),
            );
            specs.extend(
                (name.ends_with(".toml") && !IN_PYTHON.contains(&name.as_str())).then_some(name),
            );
        }
    }
    for (index, split) in ["train", "dev", "test"]
        .into_iter()
        .cycle()
        .take(12)
        .enumerate()
    {
        for folder in [
            format!("RACE/{split}/middle"),
            format!("RACE/{split}/high"),
            format!("RACE-C/{split}"),
        ] {
            lab.write_passage(
                &format!("data/{folder}/{index}.txt"),
                &format!("anna bought the hat {folder} {index}"),
                "B",
            );
        }
    }
    lab.write(
        "data/race-c-sample.csv",
        table("passage,question,A,B,answer"),
    );
    tiny_bert::write_sized(&lab.path("deep"), 8, 512);
    (lab, specs)
}

/// Each model on the hub becomes a tiny one of its kind, or else a BERT with layers enough to freeze. The two MiniLMs of a
/// sweep must stay two.
fn with_toy_models(lab: &Lab, spec: &str) -> String {
    let families = [
        ("roberta", "roberta"),
        ("ModernBERT", "modernbert"),
        ("Qwen", "qwen3"),
        ("SmolLM", "qwen3"),
        ("marco", "roberta"),
    ];
    let toy = |name: &regex::Captures<'_>| {
        let family = families
            .into_iter()
            .find(|(word, _)| name[0].contains(word));
        json!(lab.path(family.map_or("deep", |(_, folder)| folder))).to_string()
    };
    regex::Regex::new(r#""[\w-]+/[\w.-]+""#)
        .unwrap()
        .replace_all(spec, toy)
        .into_owned()
}

#[test]
#[ignore = "needs WordNet and Python"]
fn every_experiment_is_sound_and_runs_at_toy_size() {
    let (lab, specs) = lab_with_specs();
    let registry = Registry::builtin();
    let mut machine = Machine::default();
    (machine.runs, machine.backend) = (lab.path("runs"), Some(Backend::Flex));
    assert!(specs.len() > 12);
    for spec in specs {
        let planned = lab.json(&format!("check {spec}"), &[]);
        let mut toy = vec![
            "seeds=[1]".to_owned(),
            "compare.confirm_seeds=[]".to_owned(),
        ];
        toy.extend(
            spec.contains("quickstart")
                .then(|| "train.epochs=0.02".to_owned()),
        );
        let loaded = Spec::load(&registry, &lab.path(&spec), &toy).unwrap();
        let trials = tripos::run(&registry, &loaded, &machine).unwrap().trials;
        assert_eq!(
            json!(trials.iter().map(|trial| &trial.arm).collect::<Vec<_>>()),
            column(&planned["arms"], "name")
        );
        assert!(
            trials
                .iter()
                .all(|trial| matches!(trial.status, Status::Done | Status::Collapsed)),
            "{trials:?}"
        );
    }
}

#[test]
fn init_writes_a_spec_that_runs_and_never_overwrites() {
    let lab = Lab::new();
    assert_mentions(&lab.stdout("init", &[]), &["tripos run study.toml"]);
    assert_eq!(
        lab.json("check study.toml", &["model.pretrained=bert"])["trials"],
        6
    );
    assert_mentions(&lab.read("study.toml"), &["name = \"study\""]);
    assert_mentions(&lab.refusal("init", &[]), &["never overwrites"]);

    lab.write("it's\"odd\".csv", table("story,ask,x,y,gold"));
    let columns =
        "--column passage=story --column question=ask --column options=x,y --column answer=gold";
    lab.stdout(
        &format!("init it's\"odd\".csv --out specs/mine.toml {columns}"),
        &[],
    );
    let result = lab.json(
        "run specs/mine.toml",
        &["model.pretrained=bert", "input.max_length=48", "seeds=[1]"],
    );
    assert_eq!(
        column(&result["trials"], "arm"),
        json!(["full", "no_passage"])
    );
    assert!(result["run"].as_str().unwrap().ends_with("mine/v0001"));
}

#[test]
fn init_shares_passages_that_have_several_questions() {
    let lab = Lab::new();
    for (name, questions, is_shared) in [("one", 1, false), ("several", 3, true)] {
        let row = |at: usize| format!("box {} holds a pen,which {at}?,pen,hat,A\n", at / questions);
        let rows = String::from_iter((0..12 * questions).map(row));
        lab.write(
            &format!("{name}.csv"),
            format!("passage,question,A,B,answer\n{rows}"),
        );
        lab.stdout(&format!("init {name}.csv --out {name}.toml"), &[]);
        assert_eq!(
            lab.read(&format!("{name}.toml")).contains("shared_passage"),
            is_shared
        );
    }
    let tiny = [
        "model.pretrained=bert",
        "input.max_length=48",
        "seeds=[1]",
        "train.epochs=1",
    ];
    let trials = &lab.json("run several.toml", &tiny)["trials"];
    assert_eq!(column(trials, "arm"), json!(["full", "no_passage"]));
}

#[test]
fn init_makes_a_set_of_each_level_and_explains_what_cannot_be_trained_on() {
    let (lab, _) = lab_with_specs();
    lab.stdout("init data/RACE", &[]);
    let planned = lab.json("check study.toml", &["model.pretrained=deep"]);
    assert_eq!(
        planned["arms"][0]["stages"][0]["sets"],
        json!(["high", "middle"])
    );
    lab.write(
        "only/test.csv",
        "passage,question,A,B,answer\nbox 1,which?,pen,hat,A",
    );
    assert_mentions(
        &lab.refusal("init only --out other.toml", &[]),
        &["too few passages"],
    );
    assert!(!lab.path("other.toml").exists());
}

#[test]
fn completions_name_commands_and_flags_and_no_internal_ones() {
    let lab = Lab::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = lab.stdout(&format!("completions {shell}"), &[]);
        assert_mentions(&script, &["ensemble", "gradient-checkpointing"]);
        assert!(!script.contains("worker"));
    }
}
