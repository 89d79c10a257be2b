//! `[variants.NAME]`: named changes to the base settings.

use indexmap::IndexMap;

use super::{check_name, parse, report_unknown_keys, settings::SECTIONS};
use crate::Problem;
use crate::component::node::Node;
use crate::error::Problems;

/// Each variant's whole tree, or the base alone as `default`.
pub(super) fn expand(base: &Node, variants: Option<&Node>, problems: &mut Problems) -> Vec<(String, Node)> {
    let variants = match variants.map(|node| (node, node.table())) {
        Some((_, Some(table))) if !table.is_empty() => table,
        Some((node, None)) => {
            problems.push(not_a_table("variants", node));
            return Vec::new();
        }
        _ => return vec![("default".to_owned(), base.clone())],
    };
    let mut trees = Vec::new();
    for (name, variant) in variants {
        if let Err(problem) = check_name("variant", name, &[crate::names::ENSEMBLE]) {
            problems.push(problem.at(&variant.origin));
        }
        report_unknown_keys(variant, &format!("[variants.{name}]"), &["from", "sweep"], problems);
        match tree(base, variants, name) {
            Ok(tree) => trees.push((name.clone(), tree)),
            Err(problem) => problems.push(problem),
        }
    }
    trees
}

fn tree(base: &Node, variants: &IndexMap<String, Node>, name: &str) -> Result<Node, Problem> {
    let mut lineage = vec![name];
    while let Some(from) = variants[lineage[lineage.len() - 1]].get("from") {
        let parent = from.text().unwrap_or_default();
        if !variants.contains_key(parent) {
            let problem = Problem::new(format!("`from` is {}, which names no variant", from.describe()));
            return Err(problem.at(&from.origin).suggest(parent, variants.keys().map(String::as_str)));
        }
        if lineage.contains(&parent) {
            let problem = Problem::new(format!("the variant `{parent}` starts from itself"));
            return Err(problem.at(&from.origin).hint("remove one `from` from the circle"));
        }
        lineage.push(parent);
    }
    let mut tree = base.clone();
    for &name in lineage.iter().rev() {
        let changes =
            variants[name].table().ok_or_else(|| not_a_table(&format!("variants.{name}"), &variants[name]))?;
        for (key, node) in changes {
            // A quoted key such as "augment.0.alpha" reaches into a list.
            let keys = parse::dotted_key(key).unwrap_or_default();
            if keys.first().is_some_and(|first| first == "sweep" || SECTIONS.contains(&first.as_str())) {
                // Two budgets don't merge, and a variant's own sweep stands in place of the spec's.
                if keys == ["budget"] || keys == ["sweep"] {
                    tree.remove(&keys[0]);
                }
                tree.set(&keys, node.clone())?;
            }
        }
    }
    Ok(tree)
}

fn not_a_table(key: &str, node: &Node) -> Problem {
    Problem::new(format!("`{key}` cannot be {}", node.describe()))
        .at(&node.origin)
        .hint("expected a table, such as [variants.frozen]")
}
