//! Figures as files for a paper: their axes, marks, captions and formats.

use std::fs;
use std::process::Command;

use regex::Regex;
use resvg::tiny_skia::Pixmap;
use serde_json::{Value, json};

use crate::lab::{Lab, Trial, UNCONFIRMED, assert_mentions, expect};
use crate::ranking::{key, write_answers};

const SPEC: &str = r#"
name = "study"
seeds = [1, 2]
learner = { type = "command", script = "skilled.py", settings = { skill = 81, luck = 1 } }
train = { epochs = 1, batch_size = 8 }
data.exam = { type = "table", path = "exam" }
"#;
/// The seeds score 82 and 83, or 86 and 87.
const PAIR: &str = "[variants.weak]\n[variants.strong]\nlearner.settings.skill = 85";
/// At the higher skill, the lucky variant's seeds score 96 and 100.
const SWEEP: &str = r#"
sweep.axes."learner.settings.skill" = [91, 70]
[variants.steady]
[variants.lucky]
learner.settings.luck = 5
"#;
const STAGED: &str = r#"
data.easy = { type = "table", path = "easy" }
[variants.mixed]
[variants.staged]
curriculum = { type = "staged", stages = [{ sets = ["easy"] }, { sets = ["exam"], epochs = 2 }] }
"#;

fn run(more: &str, overrides: &[&str]) -> (Lab, Vec<Trial>) {
    let lab = Lab::with_spec(&format!("{SPEC}{more}"));
    lab.write("skilled.py", include_str!("../fixtures/skilled.py"));
    let files = [
        ("exam/train", 16),
        ("exam/dev", 100),
        ("exam/test", 400),
        ("easy/train", 24),
    ];
    for (part, (file, count)) in files.into_iter().enumerate() {
        let question = |index: usize| {
            let mut options = ["nay", "not", "nil", "nix"];
            options[key(index)] = "yes";
            let number = (1000 * part + index).to_string();
            json!({ "id": number, "passage": number, "question": "which?", "options": options, "answer": "yes" })
        };
        lab.write_lines(&format!("{file}.jsonl"), (0..count).map(question));
    }
    let trials = lab.run("--jobs 2", overrides);
    (lab, trials)
}

fn figures(lab: &Lab, sides: &str) -> Vec<Value> {
    let written = lab.json(&format!("figures {sides}"), &[]);
    written["figures"].as_array().unwrap().clone()
}

fn svg(lab: &Lab, name: &str) -> String {
    lab.read(&format!("figures/study-v0001-{name}.svg"))
}

fn captures<const N: usize>(text: &str, pattern: &str) -> Vec<[f64; N]> {
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(text);
    found
        .map(|found| found.extract().1.map(|number| number.parse().unwrap()))
        .collect()
}

fn ticks(svg: &str) -> Vec<f64> {
    captures::<1>(svg, r">(-?[\d.]+)</text>").concat()
}

/// The centres of the markers that match.
fn dots(svg: &str, marker: &str) -> Vec<[f64; 2]> {
    captures(svg, &format!(r#"translate\((\S+) (\S+)\)" d="{marker}"#))
}

fn pdf_text(lab: &Lab, path: &Value) -> String {
    let mut command = Command::new("pdftotext");
    command.args([path.as_str().unwrap(), "-"]);
    expect(command.current_dir(lab.path("")), 0).0
}

#[test]
fn chance_is_on_the_axis_only_if_it_is_near_the_scores() {
    let (lab, _) = run(PAIR, &[]);
    figures(&lab, "study");
    let far = svg(&lab, "accuracy-test");
    assert!(ticks(&far).len() > 1);
    assert!(
        ticks(&far).iter().all(|tick| (75.0..95.0).contains(tick)),
        "{far}"
    );
    assert_mentions(&far, &[">chance<", ">← 25.0<"]);

    let (lab, _) = run(PAIR, &["learner.settings.skill=30"]);
    figures(&lab, "study");
    let near = svg(&lab, "accuracy-test");
    assert!(near.contains(">chance<") && !near.contains('←'), "{near}");
}

#[test]
fn a_sweep_has_its_bars_apart_and_within_100_and_rings_the_best_on_dev() {
    let (lab, _) = run(SWEEP, &[UNCONFIRMED]);
    figures(&lab, "study");
    for (split, legend) in [("dev", ">best on dev<"), ("test", ">chosen on dev<")] {
        let svg = svg(&lab, &format!("sweep-learner.settings.skill-{split}"));
        assert_mentions(&svg, &[legend, ">100<"]);

        // The last of each is the legend's.
        let steady = dots(&svg, "M-3.4 ");
        let lucky = dots(&svg, "M-3-3");
        assert_eq!(dots(&svg, "M-8 ")[..2], [steady[0], lucky[0]]);
        assert!(
            (0..2).all(|value| lucky[value][0] - steady[value][0] > 8.0),
            "{svg}"
        );

        let bars = captures::<2>(
            &svg,
            r##"points="\S+,(\S+) \S+,(\S+)" fill="none" stroke="#d55e00""##,
        );
        let grid = captures::<1>(&svg, r##",(\S+)" fill="none" stroke="#e2e2e2""##).concat();
        assert_eq!(ticks(&svg)[grid.len() - 1], 100.0);
        assert_eq!(bars[0][1], grid[grid.len() - 1], "it would end at 100.8");
    }
}

#[test]
fn stages_are_labelled_with_their_steps() {
    let (lab, _) = run(STAGED, &["seeds=[1]"]);
    figures(&lab, "study");
    for name in ["loss-train", "accuracy-by-step-dev", "mix-staged-train"] {
        assert_mentions(&svg(&lab, name), &[">steps 1–3<", ">steps 4–7<"]);
    }
    assert!(!svg(&lab, "mix-mixed-train").contains("1–"));
}

#[test]
fn a_png_is_a_column_wide_and_black_on_white_and_its_caption_lies_beside_it() {
    let (lab, _) = run(PAIR, &[]);
    let figure = &figures(&lab, "study")[1];
    let path = |key: &str| figure[key].as_str().unwrap();
    let bytes = fs::read(lab.path(path("png"))).unwrap();
    let decoder = png::Decoder::new(std::io::Cursor::new(&bytes));
    let info = decoder.read_info().unwrap().info().clone();
    let dots_per_metre = info.pixel_dims.unwrap().xppu;
    assert_eq!((info.width, dots_per_metre), (1819, 23622));

    // The names are all that is black in the top left corner.
    let image = Pixmap::decode_png(&bytes).unwrap();
    let corner = (0..200 * 200).map(|at| image.pixel(at % 200, at / 200).unwrap().red());
    assert_eq!((corner.clone().min(), corner.max()), (Some(0), Some(255)));

    assert!(path("caption").starts_with("Accuracy on exam test. Bars are 95% intervals"));
    let caption = path("caption").replace('%', r"\%");
    assert_eq!(
        lab.read(path("tex")),
        format!("% From study/v0001.\n\\caption{{{caption}}}\n")
    );
}

#[test]
fn a_label_that_no_font_has_and_a_figure_that_no_page_holds_are_warned_of() {
    let lab = Lab::new();
    let warnings = |names: &[String]| {
        for (index, name) in names.iter().enumerate() {
            write_answers(
                &lab,
                name,
                |question| if question > index { key(question) } else { 0 },
            );
        }
        lab.json(&format!("figures --rank {}", names.join(" ")), &[])["warnings"].to_string()
    };
    let legible = warnings(&["модель.csv".into(), "μοντέλο.csv".into()]);
    assert!(
        !legible.contains("font") && !legible.contains("taller"),
        "{legible}"
    );
    // Unicode has not assigned it.
    let illegible = warnings(&["a\u{50000}.csv".into(), "b.csv".into()]);
    assert_mentions(&illegible, &["no font here has", "a\u{50000}"]);
    let long = Vec::from_iter((0..12).map(|index| format!("{}{index}.csv", "long".repeat(35))));
    assert_mentions(
        &warnings(&long),
        &["taller than a page", "ranking-pairs-test.pdf"],
    );
}

#[test]
#[ignore = "needs Poppler"]
fn a_pdf_has_its_font_and_no_title_but_says_if_it_may_not_be_final() {
    let (lab, trials) = run(PAIR, &[]);
    let text = |sides: &str| pdf_text(&lab, &figures(&lab, sides)[0]["pdf"]);
    let last = text("study");
    assert_mentions(&last, &["strong", "Difference from weak (points)"]);
    for absent in [
        "Differences in accuracy",
        "Bars are",
        "Unfinished",
        "Corrected",
    ] {
        assert!(!last.contains(absent), "{last}");
    }

    let pdf = lab.path("figures/study-v0001-differences-test.pdf");
    let (fonts, _) = expect(Command::new("pdffonts").arg(pdf), 0);
    let fonts = Vec::from_iter(fonts.lines().skip(2));
    assert_eq!(fonts.len(), 1);
    assert_mentions(fonts[0], &["DejaVuSans", "TrueType", "yes yes yes"]);

    lab.write("review.csv", "id,set,correction\n2000,exam,drop\n");
    // As if it had been stopped before this trial.
    fs::remove_dir_all(&trials[1].folder).unwrap();
    fs::remove_file(lab.path("runs/study/v0001/summary.json")).unwrap();
    let mut record: Value = serde_json::from_str(&lab.read("runs/study/v0001/run.json")).unwrap();
    record["finished"].take();
    lab.write("runs/study/v0001/run.json", record.to_string());
    for sides in ["study", "study --rank"] {
        let text = text(&format!("{sides} --corrections review.csv"));
        assert_mentions(&text, &["Unfinished run", "Corrected key"]);
    }
}

#[test]
#[ignore = "needs pdflatex"]
fn every_figure_compiles_within_a_column() {
    let label = "variants.mixed.label='ModernBERT-base_with_a_name_that_never_ends, [100%] {odd}: #$^~\\<é>'";
    let sweep = "sweep.axes.'learner.settings.skill'=[2, 80]";
    let (lab, _) = run(
        &format!("{STAGED}[ensemble]"),
        &["seeds=[1]", label, sweep, UNCONFIRMED],
    );
    let all = [figures(&lab, "study"), figures(&lab, "study --rank")].concat();
    assert_eq!(all.len(), 12);
    let mut body = String::new();
    for figure in &all {
        let [pdf, tex] = ["pdf", "tex"].map(|key| figure[key].as_str().unwrap());
        body += &format!(
            "\\begin{{figure}}\\includegraphics{{{pdf}}}\\input{{{tex}}}\\end{{figure}}\\clearpage\n"
        );
    }
    let log = lab.typeset("graphicx", "24.7cm", &body);
    assert!(!log.to_lowercase().contains("warning"), "{log}");
}
