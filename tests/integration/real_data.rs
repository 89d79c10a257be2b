//! RACE and samples of other data sets, from the folder that `TRIPOS_TEST_DATA` names.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use crate::lab::{Lab, SMALL_BERT, distance, lines};

fn lab() -> Lab {
    let lab = Lab::with_spec(include_str!(
        "../../experiments/measurements/race-middle.toml"
    ));
    let data = std::env::var("TRIPOS_TEST_DATA")
        .expect("TRIPOS_TEST_DATA names the folder that holds RACE");
    for name in ["RACE", "samples", "mmlu-redux", "published"] {
        std::os::unix::fs::symlink(
            std::path::absolute(&data).unwrap().join(name),
            lab.path(name),
        )
        .unwrap();
    }
    lab
}

#[test]
#[ignore = "needs RACE"]
fn race_loads_as_it_was_released() {
    let stats = lab().json("data stats RACE", &[]);
    assert_eq!([&stats["passages"], &stats["questions"]], [27_933, 97_687]);
    assert_eq!(
        ["train", "dev", "test"].map(|split| stats["splits"][split]["questions"].as_u64().unwrap()),
        [87_866, 4_887, 4_934]
    );
}

#[test]
#[ignore = "needs RACE and the hub"]
fn the_race_middle_experiment_is_sound() {
    let planned = lab().json("check spec.toml", &["data.middle.path=RACE"]);
    assert_eq!(
        [
            &planned["arms"][0]["steps"],
            &planned["arms"][0]["questions_seen"]
        ],
        [795, 25_421]
    );
}

#[test]
#[ignore = "needs RACE and the hub"]
fn all_of_race_is_tokenised_within_a_gibibyte() {
    let lab = lab();
    lab.write(
        "all.toml",
        format!("name = 'all'\nmodel.pretrained = '{SMALL_BERT}'\ndata.race = {{ type = 'race', path = 'RACE' }}"),
    );
    let speed = lab.json(
        "bench all.toml --steps 1 --threads 2",
        &["train.batch_size=1"],
    );
    assert!(
        speed["peak_memory_bytes"].as_u64().unwrap() < 1 << 30,
        "{speed}"
    );
}

#[test]
#[ignore = "needs the samples"]
fn every_sample_loads_as_it_was_released() {
    let lab = lab();
    for (path, counts) in [
        ("race-c/sample.csv", [496, 496]),
        ("race-rows/validation.jsonl", [368, 1436]),
        ("race-rows/test.jsonl", [362, 1436]),
        ("dream/train.json", [3869, 6116]),
        ("dream/dev.json", [1288, 2040]),
        ("dream/test.json", [1287, 2041]),
        ("mctest/mc500.train.tsv", [300, 1200]),
        ("mctest/mc500.dev.tsv", [50, 200]),
        ("arc/ARC-Challenge-Dev.jsonl", [299, 299]),
        ("swag/val.csv", [91, 91]),
    ] {
        let stats = lab.json(&format!("data stats samples/{path}"), &[]);
        assert_eq!(
            [&stats["passages"], &stats["questions"], &stats["labelled"]],
            [counts[0], counts[1], counts[1]],
            "{path}"
        );
    }
}

#[test]
#[ignore = "needs the published excerpts"]
fn every_published_excerpt_has_its_right_answers() {
    let lab = lab();
    let expected: Value = serde_json::from_str(&lab.read("published/expected.json")).unwrap();
    for (name, set) in expected.as_object().unwrap() {
        let path = set["path"].as_str().unwrap();
        // Whether its `support` is a passage is for the user to say.
        let flags = if name == "SciQ" {
            " --column passage="
        } else {
            ""
        };
        let rules = "options,figures,underlined,duplicates";
        lab.stdout(
            &format!("data clean published/{path} --out out/{path} --skip {rules}{flags}"),
            &[],
        );

        let mut wanted: Vec<(usize, String)> =
            serde_json::from_value(set["questions"].clone()).unwrap();
        if name == "AGIEval" {
            wanted
                .iter_mut()
                .for_each(|(_, text)| *text = text["(A)".len()..].trim().to_owned());
        }
        wanted.sort();
        assert_eq!(right_options(&lab.path("out").join(path)), wanted, "{name}");
    }
}

/// Of each question with an answer in a folder of RACE's format: how many options it has, and the right one.
fn right_options(folder: &Path) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|end| end == "txt")) {
        let record: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        let lists: Vec<Vec<String>> = serde_json::from_value(record["options"].clone()).unwrap();
        for (index, options) in lists.iter().enumerate() {
            if let Some(letter) = record["answers"][index].as_str() {
                let right = &options[usize::from(letter.as_bytes()[0] - b'A')];
                let words = Vec::from_iter(right.split_whitespace());
                found.push((options.len(), words.join(" ")));
            }
        }
    }
    found.sort();
    found
}

#[test]
#[ignore = "needs RACE and the samples"]
fn race_as_rows_is_predicted_as_race_as_folders() {
    let lab = lab();
    let trial = lab.train(&[
        "data.middle.path=RACE",
        "data.middle.limit={ train = 8, dev = 8, test = 8 }",
        "model.pretrained=bert",
        "input.max_length=48",
    ]);
    let predicted = |path: &str| {
        let mut rows = lines(&lab.stdout(&format!("predict --model {} {path}", trial.dir()), &[]));
        rows.sort_by_key(|row| row["id"].to_string());
        rows
    };
    let [rows, folders] = ["samples/race-rows/test.jsonl", "RACE/test/middle"].map(predicted);
    for key in ["id", "passage", "label"] {
        assert!(
            rows.iter()
                .map(|row| &row[key])
                .eq(folders.iter().map(|row| &row[key])),
            "{key}"
        );
    }
    assert!(distance(&rows, &folders) < 1e-5);
}

#[test]
#[ignore = "needs RACE and the samples"]
fn about_a_fifth_of_the_race_c_sample_closely_copies_race() {
    let stats = lab().json("data stats RACE college=samples/race-c/sample.csv", &[]);
    let leaks = stats["leaks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|leak| leak["set"] == "college");
    let copied = leaks.flat_map(|leak| leak["copied"].as_array().unwrap());
    let copied: HashSet<_> = copied
        .filter(|copied| copied["share"].as_f64() >= Some(0.8))
        .map(|copied| &copied["passage"])
        .collect();
    assert!((75..125).contains(&copied.len()), "{}", copied.len());
}

#[test]
#[ignore = "needs MMLU-Redux"]
fn half_of_the_first_hundred_suspects_of_mmlu_are_known_faults() {
    let lab = lab();
    let files = std::fs::read_dir(lab.path("mmlu-redux/answers")).unwrap();
    let path =
        |file: std::fs::DirEntry| format!("mmlu-redux/answers/{}", file.file_name().display());
    let sides =
        Vec::from_iter(files.flatten().map(path)).join(" ") + " --data mmlu-redux/questions.jsonl";
    let faults = lab.read("mmlu-redux/faults.csv");
    let faults: HashSet<_> = faults
        .lines()
        .filter_map(|line| line.split(',').next())
        .collect();

    let suspects = lab.json(&format!("questions {sides}"), &[]);
    let first = &suspects["questions"].as_array().unwrap()[..100];
    let found = first
        .iter()
        .filter(|suspect| faults.contains(suspect["id"].as_str().unwrap()));
    assert!(found.count() >= 50);

    let ranking = &lab.json(&format!("compare {sides}"), &[])["ranking"];
    assert_eq!(ranking.as_array().unwrap().len(), 14);
    assert_eq!(
        ranking[0]["arm"],
        "anthropic_claude-3-5-sonnet-20240620.csv"
    );
}
