//! Files of one folder that hold the same questions, which would all count twice.

use std::collections::HashMap;

use super::Draft;
use crate::Problem;
use crate::base::fingerprint;
use crate::data::Remarks;

/// Leaves out a plain copy. Where only the passages' text differs, as between QuALITY's two releases, the user must choose.
pub(super) fn remove(drafts: &mut Vec<Draft<'_>>, remarks: &mut Remarks) -> Result<(), Problem> {
    let files = Vec::from_iter(drafts.chunk_by(|a, b| std::ptr::eq(a.file, b.file)));
    if files.len() < 2 {
        return Ok(());
    }
    let mut originals = HashMap::new();
    let mut copies = Vec::new();
    for rows in files {
        let file = rows[0].file;
        let original = *originals
            .entry((&file.level, hash_of_questions(rows)))
            .or_insert(rows);
        if std::ptr::eq(original, rows) {
            continue;
        }
        let same = format!(
            "holds the same questions as {}",
            original[0].file.path.display()
        );
        if original
            .iter()
            .zip(rows)
            .any(|(a, b)| a.passage != b.passage)
        {
            let problem = Problem::in_file(
                &file.path,
                format!("this file {same}, with other text for their passages"),
            );
            return Err(problem.hint(
                "move one of the two away, or name the files: `path = { train = \"...\", test = \"...\" }`",
            ));
        }
        remarks.warn(format!("passed over {}, which {same}", file.path.display()));
        copies.push(file);
    }
    drafts.retain(|draft| !copies.iter().any(|&copy| std::ptr::eq(copy, draft.file)));
    Ok(())
}

fn hash_of_questions(rows: &[Draft<'_>]) -> String {
    let questions = rows.iter().map(|row| {
        let passage = row.passage_id.as_ref().or(row.passage.as_ref());
        (
            row.split,
            passage,
            &row.question,
            &row.options.texts,
            row.label,
        )
    });
    fingerprint::hash(&Vec::from_iter(questions))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::data::table::Table;
    use crate::data::{Remarks, Source};

    /// The number of questions, and the warnings.
    fn read(files: [(&str, &str); 2]) -> Result<(usize, Vec<String>), String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, row) in files {
            let text = format!("passage_id,passage,question,A,B,answer\n{row}\n");
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let table: Table = serde_json::from_value(json!({ "path": folder.path() })).unwrap();
        let mut remarks = Remarks::default();
        let passages = table
            .read(&mut remarks)
            .map_err(|error| error.to_string())?;
        let questions = passages.iter().map(|passage| passage.questions.len());
        Ok((questions.sum(), remarks.warnings))
    }

    const ROW: &str = "1,Tom has a hat.,What has Tom?,a hat,a pen,A";

    #[test]
    fn a_copy_of_a_file_adds_no_questions() {
        let (questions, warnings) = read([("test.csv", ROW), ("test (1).csv", ROW)]).unwrap();
        assert_eq!(questions, 1);
        assert!(warnings[0].contains("test (1).csv, which holds the same"));
    }

    #[test]
    fn two_releases_of_one_file_are_refused() {
        let html = ROW.replace("a hat.", "a <b>hat</b>.");
        let message = read([("test.csv", ROW), ("test.html.csv", &html)]).unwrap_err();
        assert!(message.contains("test.csv") && message.contains("test.html.csv"));
    }

    #[test]
    fn other_splits_and_other_questions_are_no_copies() {
        let other = "1,Tom has a pen.,What has Tom?,a hat,a pen,B";
        for second in [("train.csv", ROW), ("test-2.csv", other)] {
            assert_eq!(read([("test.csv", ROW), second]), Ok((2, Vec::new())));
        }
    }
}
