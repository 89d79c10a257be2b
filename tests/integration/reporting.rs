//! `table`, `ls` and `report`. tests/browser drives the report in Chromium.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, SPEC, assert_mentions, column};

#[test]
fn a_table_gives_mean_spread_and_seeds_for_the_chosen_sets() {
    let lab = Lab::new();
    let trials = lab.run("--jobs 2", &["seeds=[1, 2]"]);
    lab.train(&["name=other"]);
    let [a, b] = [0, 1].map(|seed| 100.0 * trials[seed].test_accuracy("easy"));
    let mean = (a + b) / 2.0;
    let sd = (a - b).abs() / 2_f64.sqrt();
    let table = |format: &str| {
        lab.stdout(
            &format!("table study other --on easy --split test --format {format}"),
            &[],
        )
    };
    let expected = format!(
        "run,arm,seeds,easy test mean,easy test sd\nstudy/v0001,default,2,{mean:.2},{sd:.2}\nother/v0001,default,1,{a:.2},\n"
    );
    assert_eq!(table("csv"), expected);
    assert_mentions(
        &table("markdown"),
        &[&format!(
            "| study/v0001 | default | 2 | {mean:.1} ± {sd:.1} |"
        )],
    );
    assert_mentions(
        &lab.refusal("table study --on eazy", &[]),
        &["did you mean `easy`"],
    );
    assert_eq!(
        column(&lab.json("ls", &[])["runs"], "finished"),
        json!([2, 1])
    );
}

#[test]
fn names_and_passages_stay_text_everywhere() {
    let variants = "[variants.'<script>x']\n[variants.'=cmd()']\n[variants.'&%_|']\n[variants.'../../out']\n[ensemble]";
    let lab = Lab::with_spec(&format!(
        "{SPEC}[data.'@<b>']\ntype = 'race'\npath = 'race'\n{variants}"
    ));
    for (index, answer) in ["A", "B"].into_iter().enumerate() {
        lab.write_passage(
            &format!("race/test/{index}.txt"),
            "</script><script>x",
            answer,
        );
    }
    lab.train(&[]);
    let table = |format: &str| lab.stdout(&format!("table study --format {format}"), &[]);
    assert_mentions(&table("csv"), &["\n'=cmd(),", ",'@<b> test mean"]);
    assert_mentions(
        &table("latex"),
        &["\\&\\%\\_\\textbar{} & ", "\\textless{}script"],
    );
    assert_mentions(
        &table("markdown"),
        &["| &lt;script&gt;x |", "| &amp;%\\_\\| |"],
    );
    let report = lab.read("runs/study/v0001/report.html");
    assert!(
        report.contains("\\u003c/script>")
            && !report.contains("<script>x")
            && !report.contains("<b>")
    );
    assert_eq!(fs::read_dir(lab.path("")).unwrap().count(), 4);
}

#[test]
fn a_report_is_written_again_from_a_moved_store_and_says_what_is_missing() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.a]\n[variants.b]\nmodel.head = 'aoa'\n[ensemble]"
    ));
    let trials = lab.run("--jobs 2", &[]);
    let first = lab.read("runs/study/v0001/report.html");
    fs::remove_file(lab.path("runs/study/v0001/report.html")).unwrap();
    fs::rename(lab.path("runs"), lab.path("moved")).unwrap();
    lab.stdout("report moved/study/v0001", &[]);
    assert!(lab.read("moved/study/v0001/report.html") == first);

    fs::remove_file(
        lab.path(trials[1].dir().replace("runs", "moved"))
            .join("predictions/test.jsonl"),
    )
    .unwrap();
    lab.stdout("report study --runs moved --out partial.html", &[]);
    assert_mentions(
        &lab.read("partial.html"),
        &["Parts of this report are missing", "test.jsonl"],
    );
}

#[test]
fn a_report_replaces_only_one_of_the_same_study() {
    let lab = Lab::new();
    for name in ["name=a&b", "name=a&b", "name=a"] {
        lab.train(&[name]);
    }
    // A report, one that may replace it, and one that may not.
    let cases = [
        ("a&b/v0001", "a&b/v0002", "a"),
        ("a", "a", "a --rank"),
        ("a --rank", "a&b --rank", "a"),
    ];
    for (sides, same, other) in cases {
        let command = |sides: &str| format!("report {sides} --out out.html");
        lab.write("out.html", "");
        lab.stdout(&command(sides), &[]);
        let written = lab.read("out.html");
        assert_mentions(
            &lab.refusal(&command(other), &[]),
            &["out.html", "no report of"],
        );
        assert!(lab.read("out.html") == written);
        lab.stdout(&command(same), &[]);
    }
}

/// The figure of a sweep over a setting that changes nothing, with the run's table.
fn swept(values: &str) -> (String, String) {
    let lab = Lab::new();
    let script = "
from tripos_learner import Learner, serve
class Even(Learner):
    def step(self, step): return {'loss': 1e308 if step.learning_rate else -1e308}
    def probabilities(self, questions): return [[1 / len(q.options)] * len(q.options) for q in questions]
    def save(self, folder, everything): (folder / 'state').write_text('')
    def restore(self, folder): pass
serve(Even)";
    lab.write("even.py", script);
    let spec = "name = 'study'\nseeds = [1]\nlearner = { type = 'command', script = 'even.py' }\n\
        train = { epochs = 1, batch_size = 1 }\ndata.exam = { type = 'generated', train = 4, dev = 4, test = 4 }";
    lab.write(
        "spec.toml",
        format!("{spec}\nsweep.axes.'learner.settings.x' = {values}"),
    );
    lab.run("", &[]);
    let figures = lab.json("figures study --out figures", &[]);
    let files = figures["figures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|figure| figure["svg"].as_str().unwrap());
    let file = files
        .into_iter()
        .find(|file| file.contains("sweep"))
        .unwrap();
    (lab.read(file), lab.stdout("table study", &[]))
}

#[test]
fn a_sweep_over_extreme_numbers_is_drawn_with_each_of_them() {
    for values in [
        ["-1e+308", "1e+308"],
        ["1700000000000000000", "1700000000000000300"],
        ["1e-12", "2e-12"],
    ] {
        let (svg, _) = swept(&format!("[{}]", values.join(", ")));
        assert_mentions(
            &svg,
            &[&format!(">{}<", values[0]), &format!(">{}<", values[1])],
        );
    }
    let lab = Lab::new();
    for range in [
        "min = -1e308, max = 1e308",
        "min = 1700000000000000000, max = 1700000000000000300",
    ] {
        let sweep =
            format!("sweep={{ type = 'random', axes = {{ 'train.epochs' = {{ {range} }} }} }}");
        assert_mentions(
            &lab.refusal("check spec.toml", &[&sweep]),
            &["too large", "list its values"],
        );
    }
}

#[test]
fn a_slash_in_a_swept_value_is_kept() {
    assert_mentions(&swept("['1/2', '1/3']").1, &["x=1/2", "x=1/3"]);
}

#[test]
fn a_figure_holds_no_character_that_xml_forbids() {
    let (svg, _) = swept(r#"["a\uFFFE", "b\uFFFF", "c\u0001"]"#);
    assert_mentions(&svg, &["a\u{fffd}", "b\u{fffd}", "c\\u0001"]);
    assert!(!svg.contains(['\u{fffe}', '\u{ffff}', '\u{1}']));
}
