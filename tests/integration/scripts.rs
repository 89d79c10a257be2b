//! `command` components.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, expect, lines, signal, wait_until};
use crate::learners::wait_for_its_processes_to_end;

const BY_SCRIPT: &str = "curriculum={ type = 'competence', difficulty = { type = 'command', script = 'own/it.sh', interpreter = ['sh'] } }";
const SOURCE: &str =
    "data.easy={ type = 'command', script = 'own/it.sh', interpreter = ['sh'], split = 'test' }";
const PASSAGE: &str = r#"{"id": "p", "text": "tom bought the pen", "questions": [{"text": "what?", "options": ["pen", "hat"], "label": 0, "tags": {"skill": "detail"}}]}"#;

#[test]
fn a_difficulty_orders_the_questions_and_its_content_is_hashed() {
    let lab = Lab::new();
    for easiest in ["hard", "easy"] {
        lab.write(
            "own/it.sh",
            format!(r#"awk '{{ print "{{\"difficulty\": " !/"set":"{easiest}"/ "}}" }}'"#),
        );
        let trial = lab.train(&[BY_SCRIPT]);
        assert_eq!(
            (&trial.row["cached"], &trial.feed()[1]),
            (&json!(false), &vec![easiest.to_owned(); 4])
        );
    }
    std::fs::rename(lab.path("own"), lab.path("moved")).unwrap();
    assert_eq!(
        lab.train(&[&BY_SCRIPT.replace("own/", "moved/")]).row["cached"],
        true
    );
}

#[test]
fn an_augmenter_gets_its_arguments_untouched_and_its_files_in_order() {
    let lab = Lab::new();
    lab.write(
        "own/it.sh",
        "printf '%s\\n' \"$1\" > arguments; cat \"$2\" >> arguments; tee sent | sed s/bought/sold/g",
    );
    lab.write("a", "A");
    lab.write("b", "B");
    let augment = |files| {
        format!(
            "augment=[{{ type = 'command', script = 'own/it.sh', interpreter = ['sh'], args = ['$(x); *'], files = {files} }}]"
        )
    };
    let trial = lab.train(&[&augment("['a', 'b']")]);
    assert_eq!(
        (lab.read("own/arguments"), &trial.row["questions_seen"]),
        ("$(x); *\nA".to_owned(), &json!(44))
    );
    let sent = lines(&lab.read("own/sent"));
    assert!(sent[0]["seed"] != sent[1]["seed"] && sent[0].get("label").is_none());
    assert_ne!(lab.train(&[&augment("['b', 'a']")]).dir(), trial.dir());
    assert_mentions(
        &lab.stdout("data show spec.toml --count 99", &[&augment("['a']")]),
        &["[UNK] the", "an augmented copy"],
    );
}

#[test]
fn a_source_may_print_a_byte_order_mark_and_blank_lines() {
    let lab = Lab::new();
    lab.write(
        "own/it.sh",
        format!("printf '\\357\\273\\277%s\\r\\n\\r\\n' '{PASSAGE}'"),
    );
    let predicted = &lab.train(&[SOURCE]).predictions("test")[0];
    assert_eq!(
        [&predicted["id"], &predicted["label"]],
        [&json!("p:0"), &json!(0)]
    );
}

#[test]
fn a_source_that_crashes_hangs_or_prints_nonsense_is_explained_with_its_stderr() {
    let lab = Lab::new();
    for (script, cause) in [
        ("exit 3", "failed (exit status: 3)"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("exec sleep 99", "silent for its `timeout`"),
        ("exec sleep 99 >&-", "silent for its `timeout`"),
        (
            "yes Loading",
            "printed \"Loading\" on line 1 (it is not JSON)",
        ),
        ("echo '{\"id\": \"p\"}'", "missing field `text`"),
        ("printf '\\377\\n'", "not UTF-8"),
        ("cat /dev/zero", "past the limit of 4 MiB"),
    ] {
        lab.write("own/it.sh", format!("echo 'the last words' >&2\n{script}"));
        let timeout = format!(
            "data.easy.timeout={}",
            if cause.contains("silent") { 2 } else { 99 }
        );
        assert_mentions(
            &lab.refusal("check spec.toml", &[SOURCE, &timeout]),
            &[cause, "| the last words", "it.sh"],
        );
    }
    assert_mentions(
        &lab.refusal("check spec.toml", &[SOURCE, "data.easy.interpreter=[]"]),
        &["not executable"],
    );
    assert_mentions(
        &lab.refusal(
            "check spec.toml",
            &[SOURCE, "data.easy.interpreter=['nope']"],
        ),
        &["cannot start `nope`"],
    );
}

#[test]
fn too_few_or_too_many_answers_fail_the_trial() {
    let lab = Lab::new();
    for (script, cause) in [
        ("echo '{\"difficulty\": 1}'", "answered 1 of the 40"),
        ("yes '{\"difficulty\": 1}'", "more lines than the 40"),
    ] {
        lab.write("own/it.sh", script);
        let (stdout, _) = expect(&mut lab.command("run spec.toml --json", &[BY_SCRIPT]), 1);
        assert_mentions(
            serde_json::from_str::<Value>(&stdout).unwrap()["trials"][0]["error"]
                .as_str()
                .unwrap(),
            &[cause],
        );
    }
}

#[test]
fn the_children_of_a_script_end_with_it_and_with_tripos() {
    let lab = Lab::new();
    let start = "sleep 1000 & echo $$ $! > ../started; mv ../started ../processes";
    lab.write("own/it.sh", format!("{start}; echo '{PASSAGE}'"));
    lab.stdout("check spec.toml", &[SOURCE]);
    wait_for_its_processes_to_end(&lab);

    lab.write("own/it.sh", format!("{start}; wait"));
    for (component, ending, status) in [
        (SOURCE, libc::SIGKILL, None),
        (BY_SCRIPT, libc::SIGINT, Some(130)),
    ] {
        std::fs::remove_file(lab.path("processes")).unwrap();
        let mut child = lab.start("", &[component, "seeds=[1]"]);
        wait_until(|| lab.path("processes").exists());
        signal(child.id(), ending);
        assert_eq!(child.wait().unwrap().code(), status);
        wait_for_its_processes_to_end(&lab);
    }
}
