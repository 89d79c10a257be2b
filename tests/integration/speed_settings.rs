//! What makes trials faster or smaller must not change their results.

use std::fs;

use crate::lab::{Lab, distance, lines};

const RESULTS: [&str; 2] = ["metrics.jsonl", "predictions/test.jsonl"];

#[test]
fn gradient_checkpointing_and_threads_change_no_bit() {
    let lab = Lab::new();
    let trials = [
        "",
        "--fresh --gradient-checkpointing",
        "--fresh --threads 3",
    ]
    .map(|flags| lab.run(flags, &[]).remove(0));
    for file in RESULTS {
        assert!(
            trials
                .iter()
                .all(|trial| trial.read(file) == trials[0].read(file)),
            "{file}"
        );
    }
}

#[test]
fn the_cache_is_shared_follows_the_input_and_survives_damage() {
    let lab = Lab::new();
    let files = || {
        let entries = fs::read_dir(lab.path("runs/.cache"))
            .unwrap()
            .map(Result::unwrap);
        entries
            .map(|entry| (entry.path(), entry.metadata().unwrap().modified().unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let cold = lab.train(&[]);
    let written = files();
    lab.train(&["seeds=[2]", "input.max_length=20"]);
    // The leaks, and for each of two sets three splits, the inventory and the warnings. Only the warnings depend on the length.
    assert_eq!((written.len(), files().len()), (11, 13));
    assert!(written.iter().all(|(path, time)| files()[path] == *time));

    for path in written.keys() {
        let mut bytes = fs::read(path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    let again = lab.run("--fresh", &[]).remove(0);
    assert!(
        RESULTS
            .iter()
            .all(|file| again.read(file) == cold.read(file))
    );
    let [warm, elsewhere] =
        ["", "--runs elsewhere"].map(|flags| lab.run(flags, &["input.omit=['passage']"]).remove(0));
    assert!(
        RESULTS
            .iter()
            .all(|file| warm.read(file) == elsewhere.read(file)
                && warm.read(file) != cold.read(file))
    );
}

#[test]
fn single_pass_reads_fewer_tokens_with_every_head_and_predicts_again() {
    let lab = Lab::new();
    let tokens = |trial: &crate::lab::Trial| trial.record()["work"]["tokens"].as_u64().unwrap();
    let paired = tokens(&lab.train(&[]));
    let text = "tom bought the pen. anna bought the cup.";
    lab.write_passage("own/test/1.txt", text, "A");
    for head in ["linear", "dcn", "aoa"] {
        let own = "data.own={ type = 'race', path = 'own' }";
        let trial = lab.train(&[
            &format!("model.head={head}"),
            "input.layout=single_pass",
            own,
        ]);
        assert!(2 * tokens(&trial) < paired);
        let again = lines(&lab.stdout(&format!("predict --model {} own", trial.dir()), &[]));
        assert!(distance(&again, &trial.predictions("test")[14..]) < 1e-5);
        assert_ne!(again[0]["probabilities"][0], again[0]["probabilities"][1]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn predict_starts_as_many_threads_as_it_is_given() {
    let lab = Lab::new();
    // More than a pipe holds, so that the process is still there to be counted.
    lab.write(
        "new.csv",
        format!("question,A,B\n{}", "what?,pen,hat\n".repeat(3000)),
    );
    let line = format!(
        "predict --model {} new.csv --backend flex --threads",
        lab.train(&[]).dir()
    );
    let [few, many] = ["1", "5"].map(|threads| {
        let mut child = lab
            .command(&line, &[])
            .arg(threads)
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let count = fs::read_dir(format!("/proc/{}/task", child.id()))
            .unwrap()
            .count();
        child.kill().and_then(|()| child.wait()).unwrap();
        count
    });
    assert_eq!(many, few + 4);
}
