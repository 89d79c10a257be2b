//! `[variants.NAME]`: named changes to the base settings.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::settings::SECTIONS;
use super::{check_name, parse, report_unknown_keys};
use crate::Problem;
use crate::base::error::Problems;
use crate::base::names::ENSEMBLE;
use crate::component::node::Node;

/// Each variant's whole tree, or the base alone as `default`.
pub(super) fn expand(
    base: &Node,
    variants: Option<&Node>,
    problems: &mut Problems,
) -> Vec<(String, Node)> {
    let variants = match variants.map(|node| (node, node.table())) {
        Some((_, Some(table))) if !table.is_empty() => table,
        Some((node, None)) => {
            problems.push(not_a_table("variants", node));
            return Vec::new();
        }
        _ => {
            return vec![(
                crate::methods::search::DEFAULT_VARIANT.to_owned(),
                base.clone(),
            )];
        }
    };
    let mut trees = Trees::new();
    for (name, variant) in variants {
        if let Err(problem) = check_name("variant", name, &[ENSEMBLE]) {
            problems.push(problem.at(&variant.origin));
        }
        report_unknown_keys(
            variant,
            &format!("[variants.{name}]"),
            &["from", "label", "sweep"],
            problems,
        );
        add_lineage(base, variants, name, &mut trees);
    }
    let tree = |name: &String| {
        Some((
            name.clone(),
            problems.keep(trees.remove(name.as_str())?.map_err(Into::into))?,
        ))
    };
    variants.keys().filter_map(tree).collect()
}

/// By variant. A label is not passed on by `from`.
pub(super) fn labels(variants: Option<&Node>, problems: &mut Problems) -> HashMap<String, String> {
    let Some(variants) = variants.and_then(Node::table) else {
        return HashMap::new();
    };
    let mut owners = HashMap::<String, String>::new();
    for (name, variant) in variants {
        let Some(node) = variant.get("label") else {
            continue;
        };
        let read = || {
            let label = node.text().ok_or_else(|| {
                Problem::new(format!("`label` must be text, not {}", node.describe()))
            })?;
            check_name("label", label, &[ENSEMBLE])?;
            match owners
                .get(label)
                .or(variants.get_key_value(label).map(|(other, _)| other))
            {
                Some(other) if other != name => Err(Problem::new(format!(
                    "the variant `{other}` is called {label:?} too"
                ))),
                _ => Ok(label.to_owned()),
            }
        };
        match read() {
            Ok(label) => drop(owners.insert(label, name.clone())),
            Err(problem) => problems.push(problem.at(&node.origin)),
        }
    }
    owners
        .into_iter()
        .map(|(label, name)| (name, label))
        .collect()
}

/// By variant. Each is made once, however many others start from it.
type Trees<'a> = HashMap<&'a str, Result<Node, Problem>>;

/// Adds the tree of a variant, and of each that it starts from.
fn add_lineage<'a>(
    base: &Node,
    variants: &'a IndexMap<String, Node>,
    mut name: &'a str,
    trees: &mut Trees<'a>,
) {
    let mut lineage = IndexSet::new();
    let mut tree = loop {
        if let Some(known) = trees.get(name) {
            break known.clone();
        }
        lineage.insert(name);
        let Some(from) = variants[name].get("from") else {
            break Ok(base.clone());
        };
        name = from.text().unwrap_or_default();
        if !variants.contains_key(name) {
            let problem = Problem::new(format!(
                "`from` is {}, which names no variant",
                from.describe()
            ));
            break Err(problem
                .at(&from.origin)
                .suggest(name, variants.keys().map(String::as_str)));
        } else if lineage.contains(name) {
            let problem = Problem::new(format!("the variant `{name}` starts from itself"));
            break Err(problem
                .at(&from.origin)
                .hint("remove one `from` from the circle"));
        }
    };
    for name in lineage.into_iter().rev() {
        tree = tree.and_then(|tree| changed(tree, name, &variants[name]));
        trees.insert(name, tree.clone());
    }
}

fn changed(mut tree: Node, name: &str, variant: &Node) -> Result<Node, Problem> {
    for (key, node) in variant
        .table()
        .ok_or_else(|| not_a_table(&format!("variants.{name}"), variant))?
    {
        // A quoted key such as "augment.0.alpha" reaches into a list.
        let keys = parse::dotted_key(key).unwrap_or_default();
        if keys
            .first()
            .is_some_and(|first| first == "sweep" || SECTIONS.contains(&first.as_str()))
        {
            // Two budgets don't merge, and a variant's own sweep stands in place of the spec's.
            if keys == ["budget"] || keys == ["sweep"] {
                tree.remove(&keys[0]);
            }
            tree.set(&keys, node.clone())?;
        }
    }
    Ok(tree)
}

fn not_a_table(key: &str, node: &Node) -> Problem {
    Problem::new(format!("`{key}` cannot be {}", node.describe()))
        .at(&node.origin)
        .hint("expected a table, such as [variants.frozen]")
}
