//! From a sweep to its arms, and from arms to the one that stands for a variant.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, UNCONFIRMED, assert_mentions, column};

fn lab(extra: &str) -> Lab {
    Lab::with_spec(&format!("{SPEC}{extra}"))
}

fn arms(lab: &Lab, overrides: &[&str]) -> Value {
    column(&lab.json("check spec.toml", overrides)["arms"], "name")
}

#[test]
fn a_sweep_crosses_every_variant_unless_one_has_its_own_or_lacks_the_key() {
    let lab = lab(r#"
        [sweep.axes]
        "model.head.layers" = [0, 1]
        train.learning_rate = [1e-3]
        [variants.dcn]
        model.head = "dcn"
        [variants.linear]
        [variants.own]
        sweep = { type = "one_at_a_time", axes = { "input.omit" = [[], ["passage"]], "model.head" = ["aoa"] } }
        [variants.unswept]
        sweep = {}
    "#);
    let expected = json!([
        "dcn[model.head.layers=0,train.learning_rate=1e-3]",
        "dcn[model.head.layers=1,train.learning_rate=1e-3]",
        "linear[train.learning_rate=1e-3]",
        "own[input.omit=[]]",
        "own[input.omit=[passage]]",
        "own[model.head=aoa]",
        "unswept",
    ]);
    assert_eq!(arms(&lab, &[]), expected);
    assert_eq!(
        lab.json("check spec.toml", &["seeds=[1, 2, 3]", UNCONFIRMED])["trials"],
        21
    );
}

#[test]
fn an_axis_that_changes_no_arm_is_an_error() {
    let lab = Lab::new();
    let staged = "curriculum={ type = 'staged', stages = [{ sets = ['easy'], epochs = 1, learning_rate = 1e-3 }] }";
    for (axis, cause) in [
        ("'train.epochs' = [1, 2]", staged),
        ("'train.learning_rate' = [1e-4, 1e-5]", staged),
        ("'train.epochs' = [1, 2]", "budget.questions=40"),
        ("'train.epochs' = [1, 2]", "train.epochs=3"),
        ("'train.checkpoint_every' = [1, 2]", "seeds=[1]"),
        ("'model.freeze_layers' = [0]", "seeds=[1]"),
    ] {
        assert_mentions(
            &lab.refusal(
                "check spec.toml",
                &[&format!("sweep.axes={{ {axis} }}"), cause],
            ),
            &["changes no arm"],
        );
    }
    lab.write("spec.toml", format!("{staged}{SPEC}"));
    assert_eq!(
        arms(
            &lab,
            &["sweep.axes={ 'curriculum.stages.0.epochs' = [1, 2] }"]
        )
        .as_array()
        .unwrap()
        .len(),
        2
    );
}

#[test]
fn wrong_sweeps_are_refused_before_any_training() {
    let lab = Lab::new();
    for (sweep, cause) in [
        (
            "axes = { 'model.freeze_layer' = [0, 1] }",
            "did you mean `freeze_layers`",
        ),
        (
            "axes = { 'augment.0.alpha' = [0.1, 0.2] }",
            "no list to take item `0` from",
        ),
        ("axes = { seeds = [[1], [2]] }", "no key of an arm"),
        ("axes = { 'train.epochs' = [] }", "must be a list of values"),
        ("axes = { 'train.epochs' = [1, 1] }", "lists 1 twice"),
        (
            "axes = { 'train.epochs' = { min = 1, max = 3 } }",
            "is a range",
        ),
        (
            "type = 'random', axes = { 'train.warmup' = { min = 0, max = 0.5, log = true } }",
            "must be above 0",
        ),
        (
            "type = 'tpe', startup = 1, axes = { 'input.max_length' = { min = 8, max = 49 } }",
            "past the model's 48 positions",
        ),
        (
            "type = 'random', points = 9999999999, axes = { 'train.warmup' = { min = 0, max = 0.5 } }",
            "limit of 100000 trials",
        ),
    ] {
        assert_mentions(
            &lab.refusal("run spec.toml", &[&format!("sweep={{ {sweep} }}")]),
            &[cause],
        );
    }
    for (setting, cause) in [
        ("compare.baseline=defualt", "did you mean `default`"),
        ("compare.on=['eazy']", "did you mean `easy`"),
        ("ensemble=uniform", "two or more members"),
    ] {
        assert_mentions(&lab.refusal("run spec.toml", &[setting]), &[cause]);
    }
    assert!(!lab.path("runs").exists());
}

#[test]
fn identical_arms_train_once() {
    let lab = lab(
        "[sweep]\ntype = 'one_at_a_time'\naxes = { 'model.freeze_layers' = [0, 1], 'train.batch_size' = [4, 8] }",
    );
    for flags in ["", "--fresh --jobs 2"] {
        let trials = lab.run(flags, &[UNCONFIRMED]);
        assert_eq!(trials[0].dir(), trials[2].dir());
        assert_eq!(
            trials
                .iter()
                .map(|trial| trial.row["cached"] == true)
                .collect::<Vec<_>>(),
            [false, false, true, false]
        );
    }
    assert_eq!(lab.trials_with("trial.json").len(), 6);
}

#[test]
fn a_budget_matches_the_other_variant_at_the_same_point() {
    let lab = lab(
        "[sweep.axes]\n'train.epochs' = [1, 2]\n[variants.all]\n[variants.one]\ncurriculum.sets = ['hard']\nbudget.match = 'all'",
    );
    assert_eq!(
        column(&lab.json("check spec.toml", &[])["arms"], "questions_seen"),
        json!([40, 80, 40, 80])
    );
}

#[test]
fn tpe_goes_by_dev_alone_and_is_replayed_from_the_cache() {
    let lab = lab(
        "[sweep]\ntype = 'tpe'\npoints = 6\nstartup = 3\naxes.train.learning_rate = { min = 1e-4, max = 0.1, log = true }\n[compare]\nconfirm_seeds = []",
    );
    assert_eq!(lab.json("check spec.toml", &[])["trials"], 6);
    let trials = |flags: &str, overrides| {
        lab.json(&format!("run spec.toml{flags}"), overrides)["trials"].clone()
    };
    let first = trials("", &[]);
    let again = trials(" --jobs 2", &[]);
    assert_eq!(
        (column(&again, "dir"), column(&again, "cached")),
        (column(&first, "dir"), json!(vec![true; 6]))
    );
    assert_eq!(
        column(&trials(" --jobs 2", &["data.easy.test=30"]), "arm"),
        column(&first, "arm")
    );
}

#[test]
fn a_variant_is_its_best_arm_on_dev_unless_compared_point_by_point() {
    let lab = lab(
        "[sweep.axes]\n'train.learning_rate' = [1e-4, 3e-3, 3e-2]\n[variants.linear]\n[variants.aoa]\nmodel.head = 'aoa'\n[compare]\non = ['easy']\nconfirm_seeds = []",
    );
    let result = lab.json("run spec.toml --jobs 2", &[]);
    let best = |trials: &[Value]| {
        let dev = |trial: &Value| trial["dev"]["sets"]["easy"].as_f64();
        trials
            .iter()
            .find(|trial| trials.iter().all(|other| dev(other) <= dev(trial)))
            .unwrap()["arm"]
            .clone()
    };
    let trials = result["trials"].as_array().unwrap();
    let comparisons = &result["comparisons"];
    assert_eq!(
        [column(comparisons, "baseline"), column(comparisons, "arm")],
        [json!([best(&trials[..3])]), json!([best(&trials[3..])])]
    );

    let by_point = &lab.json("compare study --by train.learning_rate", &[])["comparisons"];
    assert_eq!(
        json!([column(by_point, "baseline"), column(by_point, "arm")]),
        json!([
            column(&json!(trials[..3]), "arm"),
            column(&json!(trials[3..]), "arm")
        ])
    );
}
