//! RACE itself, from the folder that `TRIPOS_TEST_DATA` names.

use crate::lab::{Lab, SMALL_BERT};

fn lab() -> Lab {
    let lab = Lab::with_spec(include_str!("../../experiments/race-middle.toml"));
    let data = std::env::var("TRIPOS_TEST_DATA").expect("TRIPOS_TEST_DATA names the folder that holds RACE");
    std::os::unix::fs::symlink(std::path::absolute(data).unwrap().join("RACE"), lab.path("RACE")).unwrap();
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
    assert_eq!([&planned["arms"][0]["steps"], &planned["arms"][0]["questions_seen"]], [795, 25_421]);
}

#[test]
#[ignore = "needs RACE and the hub"]
fn all_of_race_is_tokenised_within_a_gibibyte() {
    let lab = lab();
    lab.write(
        "all.toml",
        format!("name = 'all'\nmodel.encoder = '{SMALL_BERT}'\ndata.race = {{ type = 'race', path = 'RACE' }}"),
    );
    let speed = lab.json("bench all.toml --steps 1 --threads 2", &["train.batch_size=1"]);
    assert!(speed["peak_memory_bytes"].as_u64().unwrap() < 1 << 30, "{speed}");
}
