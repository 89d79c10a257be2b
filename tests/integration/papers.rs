//! What goes into a paper: short names, LaTeX, grids and figures.

use serde_json::json;

use crate::lab::{Lab, assert_mentions, column};

/// `first` always takes the first option. `reader` takes one that the passage names, which is mostly right on `easy`.
const CLEAR_WIN: &str = r#"
name = "study"
seeds = [1, 2]
learner = { type = "command", script = "counter.py" }
train = { epochs = 1, batch_size = 8, learning_rate = 1e-6 }
data.easy = { type = "generated", train = 16, dev = 20, test = 60 }
data.hard = { type = "generated", level = 3, train = 16, dev = 20, test = 60 }
[variants.first]
label = "Always A"
learner.settings.fault = "first"
[variants.reader]
label = "Reader & co."
"#;
const GRID: &str = r#"
sweep.axes = { "train.batch_size" = [4], "data.easy.limit.train" = [16, 2, 4], "input.max_length" = [32, 64] }
"#;

fn lab(more: &str, overrides: &[&str]) -> Lab {
    let lab = Lab::with_spec(&format!("{CLEAR_WIN}{more}"));
    lab.write("counter.py", include_str!("../fixtures/counter.py"));
    lab.run("--jobs 2", overrides);
    lab
}

fn line_with<'a>(text: &'a str, part: &str) -> &'a str {
    text.lines()
        .find(|line| line.contains(part))
        .unwrap_or_else(|| panic!("no `{part}` in:\n{text}"))
}

fn points(lab: &Lab, figure: &str) -> Vec<Vec<String>> {
    let mut reader =
        csv::Reader::from_path(lab.path(format!("figures/study-v0001-{figure}.csv"))).unwrap();
    reader
        .records()
        .map(|row| row.unwrap().iter().map(String::from).collect())
        .collect()
}

#[test]
fn a_label_names_an_arm_for_people_and_trains_nothing_again() {
    let lab = lab("", &[]);
    let compared = lab.json("compare study", &[]);
    let first = &compared["comparisons"][0];
    assert_eq!([&first["arm"], &first["baseline"]], ["reader", "first"]);
    assert_mentions(
        first["verdict"].as_str().unwrap(),
        &["Reader & co. is better than Always A on easy + hard test"],
    );
    assert_eq!(
        column(&lab.json("table study", &[])["rows"], "arm"),
        json!(["first", "reader"])
    );
    let again = lab.json("run spec.toml", &["variants.first.label=Another"]);
    assert_eq!(
        column(&again["trials"], "cached"),
        json!([true, true, true, true])
    );
    assert_mentions(&lab.stdout("table study", &[]), &["| Another |"]);
}

#[test]
fn latex_has_intervals_the_best_in_bold_clear_differences_and_the_shortcuts() {
    let lab = lab("", &[]);
    let cell =
        &lab.json("table study --on easy --split test", &[])["rows"][1]["cells"]["easy test"];
    let [mean, low, high] = [&cell["mean"], &cell["interval"][0], &cell["interval"][1]]
        .map(|share| format!("{:.1}", 100.0 * share.as_f64().unwrap()));
    let bold = format!(r"\textbf{{{mean}}}");
    let table = lab.stdout("table study --on easy --format latex", &[]);
    let winner = format!(r"{bold}\rlap{{\textsuperscript{{$\uparrow$}}}}}}{{{low}--{high}}}");
    assert_mentions(line_with(&table, r"Reader \& co."), &[&winner]);
    let baseline = line_with(&table, "Always A &");
    assert!(
        !baseline.contains("textbf") && !baseline.contains("arrow"),
        "{baseline}"
    );
    assert_mentions(line_with(&table, "chance"), &["25.0"]);
    assert_mentions(line_with(&table, "word overlap"), &["100.0"]);
    assert_mentions(&table, &["mean of 2 seeds", "above or below Always A"]);

    let compared = lab.stdout("compare study --on easy --format latex", &[]);
    assert_mentions(
        line_with(&compared, r"Reader \& co."),
        &[&bold, r"\uparrow", r"\textless{}0.001"],
    );
    assert_mentions(&compared, &["easy test", "chance"]);
}

#[test]
fn every_format_shows_a_deviation_or_an_interval_and_csv_has_only_numbers() {
    let lab = lab("[compare]\non = ['hard']", &[]);
    let rows = &lab.json("table study --on hard --split test", &[])["rows"];
    let cell = &rows[1]["cells"]["hard test"];
    let [mean, sd, low, high] = [
        &cell["mean"],
        &cell["sd"],
        &cell["interval"][0],
        &cell["interval"][1],
    ]
    .map(|share| 100.0 * share.as_f64().unwrap());
    for command in ["table study --split test", "compare study"] {
        let table = |flags: &str| lab.stdout(&format!("{command} --on hard {flags}"), &[]);
        for (flags, expected) in [
            ("markdown --spread sd", format!("| {mean:.1} ± {sd:.1} |")),
            (
                "markdown --spread interval",
                format!("| {mean:.1} ({low:.1} to {high:.1}) |"),
            ),
            ("latex --spread sd", format!(r"{mean:.1}$\pm${sd:.1}")),
            (
                "latex --spread interval",
                format!("{{{low:.1}--{high:.1}}}"),
            ),
            (
                "csv --spread interval",
                format!(",{mean:.2},{low:.2},{high:.2}"),
            ),
            (
                "csv --spread both",
                format!(",{mean:.2},{sd:.2},{low:.2},{high:.2}"),
            ),
        ] {
            assert_mentions(&table(&format!("--format {flags}")), &[&expected]);
        }
    }
    let csv = lab.stdout("compare study --format csv", &[]);
    let cells: Vec<_> = csv.lines().nth(1).unwrap().split(',').collect();
    let numbers = &cells[3..cells.len() - 1];
    assert!(
        numbers.iter().all(|cell| cell.parse::<f64>().is_ok()),
        "{csv}"
    );
    assert_mentions(&csv, &["difference,low,high,p"]);

    let shown = lab.stdout("show study", &[]);
    assert!(
        shown.contains("dev hard") && !shown.contains("dev easy"),
        "{shown}"
    );
}

#[test]
fn a_run_ends_with_one_screen_that_names_the_leader_first() {
    let lab = lab("", &[]);
    let screen = lab.stdout("run spec.toml", &[]);
    let first_line = |flags: &[&str]| {
        let screen = lab.stdout("run spec.toml", flags);
        screen.lines().next().unwrap().to_owned()
    };
    assert!(
        screen.starts_with("Reader & co. clearly leads on easy + hard test: +"),
        "{screen}"
    );
    assert!(screen.lines().count() <= 20, "{screen}");
    assert_mentions(
        &screen,
        &["4 stored already", "report: runs/study/v0002/report.html"],
    );
    // Whichever is the baseline.
    assert_eq!(
        first_line(&["compare.baseline=reader"]),
        screen.lines().next().unwrap()
    );
    assert_mentions(
        &first_line(&["seeds=[1]"]),
        &["Reader & co. leads", "but with one seed"],
    );
    let twin = "variants.twin={ train.batch_size = 4 }";
    assert_mentions(
        &first_line(&[twin]),
        &["clearly beats Always A", "not tested against"],
    );
    assert_mentions(
        &first_line(&[twin, "compare.baseline=reader"]),
        &["leads on easy + hard test, but not clearly: +"],
    );
}

#[test]
fn a_sweep_is_named_by_what_differs_and_is_set_as_a_grid_and_drawn_to_scale() {
    let lab = lab(GRID, &["seeds=[1]"]);
    assert_mentions(
        &lab.stdout("table study", &[]),
        &["| Reader &amp; co. (limit.train=16, max\\_length=32) |"],
    );
    let grid = lab.stdout("table study --grid=limit.train --format csv", &[]);
    let rows: Vec<Vec<_>> = grid.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        rows[0][2..],
        ["limit.train=2", "limit.train=4", "limit.train=16"]
    );
    let names: Vec<_> = rows[1..].iter().map(|row| row[0]).collect();
    assert_eq!(
        names,
        [
            "Always A",
            "Reader & co. (max_length=32)",
            "Reader & co. (max_length=64)"
        ]
    );
    assert_mentions(
        &lab.refusal("table study --grid=batch_size", &[]),
        &["no axis `batch_size` varies"],
    );

    lab.run("", &["seeds=[1]", "variants.reader.label=Reader"]);
    assert_mentions(
        &lab.stdout("show study:Reader", &[]),
        &["Reader (limit.train="],
    );
    assert_eq!(
        lab.json("compare study --baseline Reader", &[])["comparisons"][0]["arm_label"]
            .as_str()
            .unwrap()[..8],
        *"Always A"
    );
    lab.stdout("figures study/v0001", &[]);
    let svg = lab.read("figures/study-v0001-sweep-data.easy.limit.train-test.svg");
    let dots = regex::Regex::new(r#"translate\((\S+) \S+\)" d="M-3.4 "#).unwrap();
    let across: Vec<f64> = dots
        .captures_iter(&svg)
        .take(3)
        .map(|dot| dot[1].parse().unwrap())
        .collect();
    let share = (across[2] - across[1]) / (across[0] - across[1]);
    assert!(
        (share - 2.0 / 14.0).abs() < 0.01,
        "4 lies {share} of the way from 2 to 16"
    );
    assert_eq!(points(&lab, "sweep-data.easy.limit.train-test").len(), 6);
}

#[test]
fn each_figure_says_what_it_shows_and_has_the_points_of_compare() {
    let lab = lab("[ensemble]", &[]);
    let written = lab.json("figures study", &[]);
    assert!(written["figures"].as_array().unwrap().len() >= 6);
    for figure in written["figures"].as_array().unwrap() {
        let [title, svg, csv] = ["title", "svg", "csv"].map(|key| figure[key].as_str().unwrap());
        assert!(
            svg.starts_with("figures/study-v0001-") && lab.read(csv).lines().count() > 1,
            "{figure}"
        );
        assert!(
            ["train", "dev", "test"]
                .iter()
                .any(|split| title.contains(split)),
            "{title}"
        );
    }
    let svg = lab.read("figures/study-v0001-accuracy-test.svg");
    assert_mentions(
        &svg,
        &[
            "Accuracy on easy + hard test",
            "95% intervals over passages and seeds",
            "Reader &amp; co.",
        ],
    );

    let first = &lab.json("compare study", &[])["comparisons"][0];
    let numbers = [
        &first["difference"],
        &first["interval"][0],
        &first["interval"][1],
    ];
    let numbers = numbers.map(|share| format!("{:.2}", 100.0 * share.as_f64().unwrap()));
    assert_eq!(points(&lab, "differences-test")[0][5..8], numbers);
}

#[test]
#[ignore = "needs pdflatex"]
fn every_table_compiles_within_a_column() {
    let long = "answerdotai/ModernBERT-base_with_a_name_that_never_ends, and [100%] of {odd} signs: #$^~\\<é>";
    let sets = "data.a_third_set_with_a_long_name = { type = 'generated', level = 2, train = 0, dev = 8, test = 8 }";
    let lab = lab(
        GRID,
        &["seeds=[1]", sets, &format!("variants.first.label='{long}'")],
    );
    let calls = [
        "table study",
        "table study --split dev,test",
        "table study --best",
        "table study --spread both",
        "table study --grid",
        "table study --grid=limit.train --on easy,hard",
        "compare study",
        "compare study --by input.max_length",
    ];
    let mut body = String::new();
    for (index, call) in calls.iter().enumerate() {
        lab.write(
            &format!("{index}.tex"),
            lab.stdout(&format!("{call} --format latex"), &[]),
        );
        body += &format!("\\input{{{index}}}\\par\\newpage\n");
    }
    // The page is long enough for any table.
    lab.typeset("booktabs", "300cm", &body);
}
