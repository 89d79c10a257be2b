//! TOML files and `--set` flags -> trees of settings.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use toml::de::{DeTable, DeValue};

use super::Override;
use super::migration::migrate_spec;
use crate::base::error::Problems;
use crate::base::files::{self, MIB};
use crate::component::node::{Node, Origin, Value};
use crate::component::{Folder, PathFinder, values};
use crate::{Problem, Result};

pub(super) const MAX_SPEC_BYTES: u64 = 4 * MIB;

/// Reads a spec, with everything that it `extends` merged in beneath it.
pub(super) struct Loader<'a> {
    pub finder: &'a Arc<PathFinder>,
    /// A parent is read from here if it is there, and else is added.
    pub parents: &'a mut IndexMap<String, String>,
    /// Whether a run holds it, so that an earlier release may have read it last.
    pub is_stored: bool,
    /// The files that led to this one.
    pub chain: Vec<PathBuf>,
}

impl Loader<'_> {
    /// Its paths are relative to `name`.
    pub fn load(&mut self, path: &Path, name: &Path, text: &str) -> Result<Node> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.chain.contains(&identity) {
            let message = format!("{} extends itself", path.display());
            return Err(Problem::new(message)
                .hint("remove one `extends` from the circle")
                .into());
        }
        self.chain.push(identity);
        let folder = self.finder.within(files::parent(name));
        let mut spec = document(text, path, &folder)?;
        if self.is_stored {
            migrate_spec(&mut spec);
        }
        let Some(extends) = spec.remove("extends") else {
            return Ok(spec);
        };
        let Some(base) = extends.text() else {
            let problem = Problem::new(format!(
                "`extends` must be a path, not {}",
                extends.describe()
            ));
            return Err(problem
                .at(&extends.origin)
                .hint("write `extends = \"base.toml\"`")
                .into());
        };
        let mut problems = Problems::default();
        let base = self.parent(&folder.name_of(base));
        let mut base = problems
            .keep_at(&extends.origin, base)
            .ok_or_else(|| problems.take())?;
        base.origin = spec.origin.clone();
        base.merge(spec);
        Ok(base)
    }

    fn parent(&mut self, name: &str) -> Result<Node> {
        let path = values::expand_home(name);
        let text = match self.parents.get(name) {
            Some(text) => text.clone(),
            None => files::read_text(&path, MAX_SPEC_BYTES)?,
        };
        self.parents.insert(name.to_owned(), text.clone());
        self.load(&path, Path::new(name), &text)
    }
}

fn document(text: &str, path: &Path, folder: &Folder) -> Result<Node> {
    let line_starts: Vec<usize> = std::iter::once(0)
        .chain(text.match_indices('\n').map(|(at, _)| at + 1))
        .collect();
    let locate = |span: Range<usize>| {
        let line = line_starts.partition_point(|&start| start <= span.start);
        let column = 1 + span.start - line_starts[line - 1];
        Origin {
            place: format!("{}:{line}:{column}", path.display()).into(),
            folder: folder.clone(),
        }
    };
    let (table, errors) = DeTable::parse_recoverable(text);
    let mut problems = Problems::default();
    let mut last_line = None;
    for error in errors {
        let span = error.span().unwrap_or(0..0);
        // One slip can trip the parser several times on its line.
        let line = Some(line_starts.partition_point(|&start| start <= span.start));
        if std::mem::replace(&mut last_line, line) != line {
            let problem =
                Problem::new(format!("invalid TOML: {}", error.message())).at(locate(span));
            problems.push(problem.hint(
                "a line is `key = value` or `[table]`, with text in quotes and no key twice",
            ));
        }
    }
    problems.check()?;
    Ok(convert(
        &DeValue::Table(table.into_inner()),
        locate(0..0),
        &locate,
    )?)
}

fn convert(
    value: &DeValue<'_>,
    origin: Origin,
    locate: &dyn Fn(Range<usize>) -> Origin,
) -> Result<Node, Problem> {
    let too_large = || {
        Problem::new("this number is too large")
            .at(&origin)
            .hint("the limit is 2^63 - 1")
    };
    let value = match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(number) => Value::Integer(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(number) => Value::Float(number.as_str().parse().map_err(|_| too_large())?),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(
            items
                .iter()
                .map(|item| convert(item.get_ref(), locate(item.span()), locate))
                .collect::<Result<_, _>>()?,
        ),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, item)| {
                Ok((
                    key.get_ref().to_string(),
                    convert(item.get_ref(), locate(key.span()), locate)?,
                ))
            });
            Value::Table(entries.collect::<Result<_, Problem>>()?)
        }
    };
    Ok(Node { value, origin })
}

/// Reads `KEY=VALUE`, where the value is TOML or else bare text. Its paths are relative to `folder`.
pub(super) fn assignment(flag: &str, folder: Folder) -> Result<Override, Problem> {
    let origin = Origin {
        place: format!("--set {flag}").into(),
        folder,
    };
    let malformed = || {
        Problem::new("expected KEY=VALUE")
            .at(&origin)
            .hint("for example, `--set train.epochs=2`")
    };
    let (key, text) = flag.split_once('=').ok_or_else(malformed)?;
    let keys = dotted_key(key).ok_or_else(malformed)?;
    let node = match DeValue::parse(text.trim()) {
        Ok(value) => convert(value.get_ref(), origin.clone(), &|_| origin.clone())?,
        Err(_) => Node {
            value: Value::Text(text.trim().to_owned()),
            origin,
        },
    };
    Ok((keys, node))
}

/// Splits `a."b.c".0` as TOML would.
pub(super) fn dotted_key(key: &str) -> Option<Vec<String>> {
    let mut value = toml::Value::Table(format!("{key} = 0").parse().ok()?);
    let mut keys = Vec::new();
    while let toml::Value::Table(table) = value {
        let (key, inner) = table.into_iter().next()?;
        keys.push(key);
        value = inner;
    }
    Some(keys)
}
