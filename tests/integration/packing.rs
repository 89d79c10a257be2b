//! `pack`, and running a run's stored spec again.

use std::fs;

use serde_json::{Value, json};

use crate::exporting::{predicted, remove};
use crate::lab::{Lab, SPEC, assert_mentions, column, expect};
use crate::learners::{COUNTER, lab_with_counter};
use crate::tiny_families;

const STORED: &str = "study/v0001/spec.toml";

fn write_questions(lab: &Lab, path: &str) {
    let words = [
        "pen", "hat", "cup", "book", "ball", "lamp", "coat", "bag", "map", "ring",
    ];
    let rows = words.map(|word| format!("tom bought a {word},what did tom buy?,{word},key,A\n"));
    lab.write(
        path,
        format!("passage,question,A,B,answer\n{}", rows.concat()),
    );
}

/// A spec whose parent lies in another folder, and which names data, a script and two checkpoints.
fn project() -> Lab {
    let lab = tiny_families::lab();
    write_questions(&lab, "data/own.csv");
    lab.write("scripts/counter.py", include_str!("../fixtures/counter.py"));
    lab.write(
        "specs/shared/base.toml",
        "name = 'study'
         seeds = [1]
         train = { epochs = 1, batch_size = 4, learning_rate = 1e-2 }
         data.own = { type = 'table', path = '../../data/own.csv', split = { dev = 0.2, test = 0.2 } }",
    );
    lab.write(
        "specs/study.toml",
        "extends = 'shared/base.toml'
         variants.tuned.model = { pretrained = '../bert', adapter = 'lora' }
         variants.untrained = { model.pretrained = '../llama', train.epochs = 0 }
         variants.counter.learner = { type = 'command', script = '../scripts/counter.py' }
         ensemble.members = ['tuned', 'untrained']",
    );
    lab
}

#[track_caller]
fn assert_cached(result: &Value, like: &Value) {
    let names = |result: &Value| {
        let name = |trial: &Value| {
            trial["dir"]
                .as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap()
                .to_owned()
        };
        result["trials"]
            .as_array()
            .unwrap()
            .iter()
            .map(name)
            .collect::<Vec<_>>()
    };
    assert_eq!(names(result), names(like));
    assert_eq!(
        column(&result["trials"], "cached"),
        Value::from(vec![true; names(like).len()])
    );
}

/// Another machine, which has nothing but the pack.
fn handed_over(lab: Lab, pack: &str) -> Lab {
    let other = Lab::new();
    remove(&other, &["bert"]);
    fs::rename(lab.path(pack), other.path("theirs")).unwrap();
    other
}

#[test]
fn a_stored_spec_runs_again_with_its_parent_paths_and_flags() {
    let lab = project();
    write_questions(&lab, "other.csv");
    let first = lab.json(
        "run specs/study.toml",
        &["seeds=[3]", "data.own.path=other.csv"],
    );
    assert_eq!(
        lab.read(&format!("runs/{STORED}")),
        lab.read("specs/study.toml")
    );
    remove(&lab, &["specs", "data"]);
    let (stdout, stderr) = expect(
        &mut lab.command(&format!("run runs/{STORED} --json"), &[]),
        0,
    );
    assert_cached(&serde_json::from_str(&stdout).unwrap(), &first);
    assert_mentions(
        &stderr,
        &["the flags that it ran with", "data.own.path=other.csv"],
    );

    // The whole project moves, and the copy's copy runs from another folder.
    fs::create_dir(lab.path("moved")).unwrap();
    for name in ["runs", "bert", "llama", "scripts", "other.csv"] {
        fs::rename(lab.path(name), lab.path("moved").join(name)).unwrap();
    }
    let again = "run moved/runs/study/v0002/spec.toml --runs moved/runs";
    assert_cached(&lab.json(again, &[]), &first);
    assert_eq!(
        lab.json(&again.replace("run m", "check m"), &["seeds=[3, 4]"])["trials"],
        6
    );
}

#[test]
fn a_parent_in_the_home_folder_keeps_its_paths() {
    let lab = project();
    lab.write(
        "elsewhere/own.toml",
        "extends = '~/specs/shared/base.toml'\nmodel.pretrained = '~/bert'",
    );
    let run = |spec: &str| {
        let (stdout, _) = expect(
            lab.command(&format!("run {spec} --json"), &[])
                .env("HOME", lab.path("")),
            0,
        );
        serde_json::from_str(&stdout).unwrap()
    };
    let first = run("elsewhere/own.toml");
    assert_cached(&run(&format!("runs/{STORED}")), &first);
}

#[test]
fn a_pack_with_models_and_data_needs_nothing_else() {
    let lab = project();
    let first = lab.json("run specs/study.toml", &[]);
    let models = ["study:tuned", "study:untrained", "study:counter", "study"];
    let answers = models.map(|model| predicted(&lab, model));
    lab.write("bert/.git/config", "private");
    let printed = lab.json("pack study out --models --data", &[]);
    assert!(lab.path("out/inputs/bert").exists() && !lab.path("out/inputs/bert/.git").exists());
    assert_eq!(
        printed["left_out"],
        json!({ "data": [], "files": [], "hub": [], "links": [] })
    );
    assert_eq!([&printed["trials"], &printed["models"]], [3, 3]);

    // A pack of a pack is as good.
    let lab = handed_over(lab, "out");
    lab.stdout("pack study out --models --data --runs theirs", &[]);
    let lab = handed_over(lab, "out");
    assert_eq!(
        models.map(|model| predicted(&lab, &format!("{model} --runs theirs"))),
        answers
    );
    assert_eq!(lab.json("gc --runs theirs", &[])["garbage"], json!([]));
    assert_cached(
        &lab.json(&format!("run theirs/{STORED} --runs theirs"), &[]),
        &first,
    );
    // The training questions are found in the pack, and searched for the new ones.
    write_questions(&lab, "seen.csv");
    let evaluated = lab.json("evaluate study seen.csv --runs theirs", &[]);
    assert_eq!(evaluated["trials"].as_array().unwrap().len(), 3);
    assert_eq!(evaluated["trials"][0]["test"]["questions"]["seen"], 2);
    assert_eq!(
        lab.json("audit study:tuned --runs theirs", &[])["arms"][0]["arm"],
        "tuned"
    );
    lab.stdout("export study exported --runs theirs", &[]);
    assert_eq!(predicted(&lab, "exported"), answers[3]);
    assert_cached(
        &lab.json("run theirs/study/v0003/spec.toml --runs theirs", &[]),
        &first,
    );
}

#[test]
fn a_plain_pack_holds_the_results_and_says_what_it_lacks() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[data.own]\ntype = 'table'\npath = 'own.csv'\nsplit = 'test'"
    ));
    write_questions(&lab, "own.csv");
    lab.run("", &["name=unrelated", "seeds=[9]"]);
    let variants = ["variants={ plain = {}, frozen = { model = { freeze_layers = 1 } } }"];
    lab.run("", &variants);
    lab.run("--fresh", &variants);
    let first = lab.json("run spec.toml --fresh", &variants);
    predicted(&lab, "study:plain");
    lab.stdout("evaluate study new", &[]);
    let commands = ["table study", "compare study", "show study:plain"];
    let printed = commands.map(|command| lab.stdout(command, &[]).replace("runs/", "theirs/"));
    let said = lab.stdout("pack study out", &[]);
    assert_mentions(
        &said,
        &[
            "4 trials and 0 models",
            "weights",
            "data: own.csv",
            "other files: bert",
        ],
    );
    assert_mentions(&lab.refusal("pack study out", &[]), &["never overwrites"]);

    let lab = handed_over(lab, "out");
    assert_eq!(
        commands.map(|command| lab.stdout(&format!("{command} --runs theirs"), &[])),
        printed
    );
    assert!(!lab.stdout("ls --runs theirs", &[]).contains("unrelated"));
    assert_eq!(lab.json("gc --runs theirs", &[])["garbage"], json!([]));
    lab.stdout("report study --runs theirs", &[]);
    assert!(
        !lab.read("theirs/study/v0004/report.html")
            .contains("are missing")
    );

    // What it lacks may lie where it first did, or wherever a flag says.
    let again = "run theirs/study/v0004/spec.toml --runs theirs";
    crate::tiny_bert::write(&lab.path("bert"));
    assert_mentions(&lab.refusal(again, &[]), &["own.csv"]);
    write_questions(&lab, "mine/own.csv");
    assert_cached(&lab.json(again, &["data.own.path=mine/own.csv"]), &first);
}

#[test]
fn a_pack_holds_the_trial_that_an_arm_starts_from() {
    let lab = Lab::new();
    let start = format!("model.pretrained={}", lab.train(&["name=first"]).dir());
    let first = lab.json("run spec.toml", &[&start, "model.adapter=lora"]);
    let answers = predicted(&lab, "study:default");
    assert_eq!(lab.json("pack study out --models", &[])["models"], 2);
    let lab = handed_over(lab, "out");
    assert!(!lab.path("theirs/inputs").exists());
    assert_eq!(lab.json("gc --runs theirs", &[])["garbage"], json!([]));
    assert_eq!(predicted(&lab, "study:default --runs theirs"), answers);
    assert_cached(
        &lab.json(&format!("run theirs/{STORED} --runs theirs"), &[]),
        &first,
    );
}

#[test]
fn a_pack_holds_only_what_was_read_and_lists_it() {
    let lab = project();
    let linking = "os.symlink(Path('../private').resolve(), folder / 'cache')\n        (folder / \"inner\").mkdir()";
    let script = lab
        .read("scripts/counter.py")
        .replace("(folder / \"inner\").mkdir()", linking);
    lab.write("scripts/counter.py", format!("import helper\n{script}"));
    lab.write("scripts/helper.py", "");
    for stray in [
        "data/credentials.ini",
        "bert/notes.txt",
        "bert/old/model.safetensors",
        "private/key",
        "scripts/own.py",
    ] {
        lab.write(stray, "sesame");
    }
    // The hub's cache holds links.
    fs::rename(lab.path("llama/model.safetensors"), lab.path("blob")).unwrap();
    std::os::unix::fs::symlink("../blob", lab.path("llama/model.safetensors")).unwrap();
    let first = lab.json("run specs/study.toml", &["seeds=[1]", "data.own.path=data"]);
    lab.write(
        &format!(
            "{}/model/stray.txt",
            first["trials"][0]["dir"].as_str().unwrap()
        ),
        "sesame",
    );
    std::os::unix::fs::symlink(lab.path("private"), lab.path("runs/study/v0001/notes")).unwrap();
    let answers = ["study", "study:counter"].map(|model| predicted(&lab, model));

    let said = lab.stdout("pack study out --models --data", &[]);
    let printed = lab.json("pack study again --models --data", &[]);
    let mut inputs = Vec::new();
    for file in walkdir::WalkDir::new(lab.path("out"))
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
    {
        let name = file
            .path()
            .strip_prefix(lab.path("out"))
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        assert!(
            file.file_type().is_file() && fs::read(file.path()).unwrap() != b"sesame",
            "{name}"
        );
        inputs.extend(Some(name).filter(|name| name.starts_with("inputs/")));
    }
    inputs.sort();
    assert_eq!(printed["inputs"], json!(inputs));
    let listed: Vec<_> = inputs
        .iter()
        .map(String::as_str)
        .chain(["inputs/scripts/helper.py", "model/cache/key", "v0001/notes"])
        .collect();
    assert_mentions(&said, &listed);
    assert_mentions(&lab.read("out/README.md"), &listed);

    let lab = handed_over(lab, "out");
    assert_eq!(
        ["study", "study:counter"].map(|model| predicted(&lab, &format!("{model} --runs theirs"))),
        answers
    );
    assert_cached(
        &lab.json(&format!("run theirs/{STORED} --runs theirs"), &[]),
        &first,
    );
}

#[test]
fn the_answers_beside_a_table_go_along() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[data.own]\ntype = 'table'\npath = 'own.csv'\nsplit = 'test'"
    ));
    lab.write(
        "own.csv",
        "passage,question,A,B\ntom bought a map,what did tom buy?,map,key\n",
    );
    lab.write("own-labels.lst", "A\n");
    let first = lab.json("run spec.toml", &["seeds=[1]"]);
    lab.stdout("pack study out --models --data", &[]);
    let lab = handed_over(lab, "out");
    assert_cached(
        &lab.json(&format!("run theirs/{STORED} --runs theirs"), &[]),
        &first,
    );
}

#[test]
fn several_runs_share_one_pack_whose_readme_works() {
    let lab = Lab::new();
    lab.run("", &["seeds=[1]", "name=left_out", "train.warmup=0"]);
    let variants = "variants={ plain = {}, frozen = { model.freeze_layers = 1 } }";
    lab.run("", &["seeds=[1]", variants]);
    lab.run("", &["seeds=[1, 2]", "name=second", variants]);
    let printed = lab.json(
        "pack study second runs/study/v0001 out --models --data",
        &[],
    );
    assert_eq!(
        [&printed["runs"], &printed["trials"]],
        [&json!(["study/v0001", "second/v0001"]), &json!(4)]
    );
    assert_mentions(
        &lab.refusal("pack study out/second other", &[]),
        &["another runs folder"],
    );

    let lab = handed_over(lab, "out");
    write_questions(&lab, "theirs/YOUR_QUESTIONS.csv");
    let readme = lab.read("theirs/README.md");
    let commands: Vec<_> = readme
        .lines()
        .filter_map(|line| line.strip_prefix("    tripos "))
        .collect();
    assert!(
        commands.len() == 9 && !readme.contains("left_out"),
        "{readme}"
    );
    for line in commands {
        expect(lab.command(line, &[]).current_dir(lab.path("theirs")), 0);
    }
}

#[test]
fn a_diverged_trial_has_no_model_to_miss() {
    let lab = lab_with_counter("");
    lab.run("", &[COUNTER, "seeds=[1]", "learner.settings.fault='nan'"]);
    let printed = lab.json("pack study out --models", &[]);
    assert_eq!([&printed["trials"], &printed["models"]], [1, 0]);
}

#[test]
fn a_run_that_lacks_something_is_not_packed() {
    let lab = Lab::new();
    let trials = lab.run(
        "",
        &[
            "seeds=[1, 2]",
            "model.adapter=lora",
            "ensemble.members=['default']",
        ],
    );
    let questions = format!(
        "runs/questions/{}.jsonl",
        trials[0].record()["questions"]["easy"].as_str().unwrap()
    );
    let in_trial = |file: &str| format!("{}/{file}", trials[1].dir());
    let paths = ["predictions/test.jsonl", "model"].map(in_trial);
    for path in
        paths
            .iter()
            .map(String::as_str)
            .chain([&questions, "runs/study/v0001/ensemble", "bert"])
    {
        fs::rename(lab.path(path), lab.path("aside")).unwrap();
        assert_mentions(&lab.refusal("pack study out --models", &[]), &[path]);
        assert!(!lab.path("out").exists());
        fs::rename(lab.path("aside"), lab.path(path)).unwrap();
    }

    lab.write(&in_trial("model/adapter_model.safetensors"), "cut off");
    assert_mentions(
        &lab.refusal("pack study out --models", &[]),
        &[&in_trial("model"), "damaged"],
    );
    lab.stdout("pack study results", &[]);
    for file in ["predictions/dev.jsonl", "trial.json"] {
        lab.write(&in_trial(file), "{}\n");
        assert_mentions(
            &lab.refusal("pack study out", &[]),
            &[trials[1].dir(), "damaged", "pack that version"],
        );
    }
}

#[test]
fn a_run_of_the_first_release_packs_with_all_that_its_spec_needs() {
    let lab = Lab::new();
    remove(&lab, &["bert"]);
    lab.copy_fixture("released-d818912");
    let answers = predicted(&lab, "study");
    lab.stdout("pack study out --models --data", &[]);
    let lab = handed_over(lab, "out");
    assert_eq!(predicted(&lab, "study --runs theirs"), answers);
    assert_eq!(
        lab.json(&format!("check theirs/{STORED} --runs theirs"), &[])["trials"],
        10
    );
}
