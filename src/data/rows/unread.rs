//! Formats that are not read, and the way from each to one that is.

use std::path::Path;

use crate::Problem;
use crate::base::files;

pub(super) fn check(path: &Path) -> Result<(), Problem> {
    let (what, hint) = match super::format_of(path).as_str() {
        "arrow" | "feather" => return Err(arrow_problem(path)),
        "xls" | "ods" | "numbers" => (
            "a spreadsheet of another kind than .xlsx",
            "save it as .xlsx or as CSV",
        ),
        "xz" | "zip" | "zst" | "bz2" | "tar" | "tgz" | "7z" | "gz" => {
            ("an archive", "unpack it first")
        }
        "parquet" | "xlsx" if files::is_gzip(path) => ("packed twice", "unpack it first"),
        _ => return Ok(()),
    };
    Err(Problem::in_file(path, format!("the file is {what}")).hint(hint))
}

/// For an Arrow file, or a folder from `save_to_disk`.
pub(crate) fn arrow_problem(path: &Path) -> Problem {
    let folder = "a folder of Arrow files from `save_to_disk`";
    let (what, code, out) = if path.join("dataset_dict.json").exists() {
        let code = r#"import datasets, os, sys; os.mkdir(sys.argv[2]); [d.to_parquet(f"{sys.argv[2]}/{s}.parquet") for s, d in datasets.load_from_disk(sys.argv[1]).items()]"#;
        (folder, code, "questions")
    } else if path.is_dir() {
        (
            folder,
            "import datasets, sys; datasets.load_from_disk(sys.argv[1]).to_parquet(sys.argv[2])",
            "questions.parquet",
        )
    } else {
        // `datasets` writes Arrow's stream form, and pandas its file form.
        let code = match files::start_of(path, 6).as_str() {
            "ARROW1" => {
                "import pandas, sys; pandas.read_feather(sys.argv[1]).to_parquet(sys.argv[2])"
            }
            _ => {
                "import datasets, sys; datasets.Dataset.from_file(sys.argv[1]).to_parquet(sys.argv[2])"
            }
        };
        ("an Arrow file", code, "questions.parquet")
    };
    let named = path.to_string_lossy();
    let line = format!(
        "python -c '{code}' {} {out}",
        shlex::try_quote(&named).unwrap_or_default()
    );
    Problem::in_file(path, format!("this is {what}, which Tripos does not read"))
        .hint(format!("convert it with\n  {line}"))
}
