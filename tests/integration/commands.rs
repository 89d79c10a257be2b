//! `predict`, `export`, `bench`, `data` and `components`.

use serde_json::json;

use crate::lab::{BACKENDS, Lab, SPEC, assert_mentions, distance, lines};

/// Laid out as RACE-C is, with ids that repeat between splits, and option counts that vary within a passage.
fn lab() -> Lab {
    let lab = Lab::with_spec(
        &format!("{SPEC}[data.college]\ntype = 'race'\npath = 'college'")
            .replace("[train]", "[train]\ndrop_leaked = false"),
    );
    let record = json!({
        "id": "1.txt", "article": "tom bought the pen. [SEP] anna bought the cup.",
        "questions": ["what did tom buy?", "anna bought the _ ."],
        "options": [["pen", "hat"], ["pen", "hat", "cup", "bag", "hat"]], "answers": ["A", "C"],
    });
    for split in ["train", "dev", "test"] {
        lab.write(&format!("college/{split}/1.txt"), record.to_string());
    }
    lab
}

#[test]
fn predict_repeats_a_trial_with_every_head_and_its_own_input_settings() {
    let lab = lab();
    for head in ["linear", "dcn", "aoa"] {
        let input =
            "input={ max_length = 20, layout = { separate_question = true, fill_blank = true } }";
        let trial = lab.train(&[&format!("model.head={head}"), input]);
        let again = lines(&lab.stdout(
            &format!("predict --model {} college/test", trial.dir()),
            &[],
        ));
        assert!(distance(&again, &trial.predictions("test")[14..]) < 1e-5);
        assert_eq!(
            [&again[1]["id"], &again[1]["label"], &again[1]["truncated"]],
            [&json!("1.txt:1"), &json!(2), &json!(true)]
        );
        assert_eq!(again[1]["probabilities"][1], again[1]["probabilities"][4]);
        let longer = lines(&lab.stdout(
            &format!(
                "predict --model {} college/test --max-length 48",
                trial.dir()
            ),
            &[],
        ));
        assert_eq!(longer[1]["truncated"], false);
    }
}

#[test]
fn questions_without_answers_are_predicted() {
    let lab = lab();
    lab.write(
        "new.json",
        r#"{"article": "", "questions": ["why?"], "options": [["pen", "hat"]]}"#,
    );
    let rows = lines(&lab.stdout(
        &format!("predict --model {} new.json", lab.train(&[]).dir()),
        &[],
    ));
    assert!(rows.len() == 1 && rows[0]["label"].is_null());
}

#[test]
fn an_export_scores_alike_and_never_overwrites() {
    let lab = lab();
    let trial = lab.train(&[]);
    let export = format!("export {} exported", trial.dir());
    lab.stdout(&export, &[]);
    assert!(
        distance(
            &lines(&lab.stdout("predict --model exported college/test", &[])),
            &trial.predictions("test")[14..]
        ) < 1e-5
    );
    assert_mentions(&lab.refusal(&export, &[]), &["never overwrites"]);
}

#[test]
fn bench_counts_real_tokens_and_stores_nothing() {
    let lab = Lab::new();
    for backend in BACKENDS {
        // More steps than the spec has, and sequences that all fill the length.
        let speed = lab.json(
            &format!("bench spec.toml --steps 9 --backend {backend}"),
            &["curriculum.sets=['hard']", "input.max_length=12"],
        );
        let tokens_a_question = speed["tokens_per_second"].as_f64().unwrap()
            / speed["questions_per_second"].as_f64().unwrap();
        assert!((tokens_a_question - 36.0).abs() < 1e-6, "{speed}");
        assert!(
            speed["backend"] == *backend && speed["peak_memory_bytes"].as_u64() > Some(1 << 20)
        );
    }
    assert!(!lab.path("runs").exists());
}

#[test]
fn data_stats_totals_every_split() {
    let stats = lab().json("data stats college", &[]);
    assert_eq!(
        [
            &stats["passages"],
            &stats["questions"],
            &stats["splits"]["dev"]["questions"]
        ],
        [3, 6, 2]
    );
}

#[test]
fn data_show_prints_tokens_and_what_was_cut() {
    let text = lab().stdout("data show spec.toml --count 1", &["input.max_length=17"]);
    insta::assert_snapshot!(text.rsplit("\n\n").next().unwrap(), @r#"
    1.txt:0 of college; the answer is option 0
      [CLS] tom bought the pen . [UNK] [UNK] [UNK] [SEP] what did tom buy ?
        0: ... pen [SEP] (17 tokens)
        1: ... hat [SEP] (17 tokens)
      cut from the passage, 5 tokens: anna bought the cup .
    "#);
}

#[test]
fn the_component_reference_is_current() {
    let listed = Lab::new().stdout("components", &[]);
    assert!(
        include_str!("../../docs/reference.md").ends_with(&listed),
        "paste `tripos components` into docs/reference.md"
    );
}

#[test]
#[cfg(feature = "libtorch")]
fn gpus_of_a_cluster_are_not_looked_for_where_a_spec_is_only_read() {
    let lab = Lab::new();
    lab.write("tripos.toml", "launcher = 'slurm'\ndevice = 'cuda:99'");
    for line in [
        "check spec.toml",
        "data show spec.toml",
        "data stats spec.toml",
    ] {
        let (stdout, _) = crate::lab::expect(
            lab.command_of(crate::lab::OWN_BINARY, line, &[])
                .env_remove("TRIPOS_DEVICE"),
            0,
        );
        assert!(stdout.contains("easy"), "{stdout}");
    }
}

#[test]
fn a_specs_programs_are_named_before_they_run() {
    let source = "[data.own]\ntype = 'command'\nscript = 'my source.sh'\ninterpreter = ['sh']\nargs = ['--all']";
    let lab = Lab::with_spec(&format!("{}{source}", crate::lab::SPEC));
    lab.write("my source.sh", "exit 3");
    for line in ["check spec.toml", "data stats spec.toml"] {
        assert!(
            lab.refusal(line, &[])
                .starts_with("the spec runs: sh 'my source.sh' --all\n")
        );
    }
}
