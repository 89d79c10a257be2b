//! The local modules that a Python script imports, found in its text.
//!
//! Reading the text also finds an import inside a function, and needs no Python. Where the text leaves room for doubt,
//! too many files are found and not too few. An installed package is never local.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use indexmap::IndexSet;
use regex::Regex;

use crate::SpecPath;
use crate::base::files::{self, MIB};

/// A larger file is a compiled program.
const MAX_SOURCE_BYTES: u64 = 16 * MIB;
/// How far above its own folder a module is taken to reach, when it changes `sys.path`.
const PARENTS_REACHED: usize = 3;
/// In place of a module's name, this stands for every module of a package.
const ANY_MODULE: &str = "*";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static COMMENT_OR_CONTINUATION: LazyLock<Regex> = LazyLock::new(|| regex(r"#[^\r\n]*|\\\r?\n"));
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]*([\w.]+)[ \t]*)?import\b[ \t]*(\([^)]*|[^;\r\n]*)")
});
/// As much of the name as is spelled out, and the quote that ends it if that is all of it.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\b(?:import_module|__import__|run_module|spec_from_file_location)\(\s*(?:f?["']([\w.]*)(["']\s*[,)])?)?"#,
    )
});
static PATH_CHANGE: LazyLock<Regex> = LazyLock::new(|| regex(r"\bsys\.path\b.*"));
static STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"["']([^"']+)["']"#));

/// The script, the files that its settings list, and then what it imports besides those.
pub(crate) fn program_files(script: &Path, listed: &[SpecPath]) -> Vec<PathBuf> {
    let mut paths = vec![script.to_owned()];
    paths.extend(listed.iter().map(|path| path.to_path_buf()));
    let known: Vec<_> = paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    let mut imports = local_imports(script);
    imports.retain(|path| path.canonicalize().is_ok_and(|real| !known.contains(&real)));
    paths.extend(imports);
    paths
}

/// In an order that depends on their text alone, and not on where they lie.
fn local_imports(script: &Path) -> Vec<PathBuf> {
    let Ok(script) = script.canonicalize() else {
        return Vec::new();
    };
    let folder = script.parent().unwrap_or(&script).to_owned();
    let mut roots = IndexSet::from([folder.clone()]);
    let python_path = env::var_os("PYTHONPATH").unwrap_or_default();
    roots.extend(env::split_paths(&python_path).filter_map(|path| source_root(&folder.join(path))));

    let mut modules = IndexSet::from([script]);
    let mut scanned = 0;
    while let Some(module) = modules.get_index(scanned).cloned() {
        let bytes = files::read_bytes(&module, MAX_SOURCE_BYTES).unwrap_or_default();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let code = COMMENT_OR_CONTINUATION.replace_all(&text, " ");
        let known_roots = roots.len();
        roots.extend(added_roots(&module, &code));
        for name in imported_names(&code) {
            modules.extend(resolve(&name, &module, &roots));
        }
        // A module that was scanned earlier may import from the new roots.
        scanned = if roots.len() > known_roots {
            0
        } else {
            scanned + 1
        };
    }
    modules.into_iter().skip(1).collect()
}

/// Dotted, and with leading dots if relative. `from a import b` gives `a.b`, since `b` may be a module.
fn imported_names(code: &str) -> Vec<String> {
    let mut names = Vec::new();
    for statement in STATEMENT.captures_iter(code) {
        let package = statement.get(1).map_or("", |package| package.as_str());
        let dot = if package.is_empty() || package.ends_with('.') {
            ""
        } else {
            "."
        };
        let items = statement[2].trim_start_matches('(').split(',');
        let items = items.filter_map(|item| item.split_whitespace().next());
        names.extend(items.map(|item| format!("{package}{dot}{item}")));
    }
    for call in CALL.captures_iter(code) {
        let spelled = call.get(1).map_or("", |spelled| spelled.as_str());
        let package = spelled.trim_end_matches(|letter| letter != '.');
        let is_whole = call.get(2).is_some();
        names.push(if is_whole {
            spelled.to_owned()
        } else {
            format!("{package}{ANY_MODULE}")
        });
    }
    names
}

/// The folders that a module may put on `sys.path`.
fn added_roots(module: &Path, code: &str) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for line in PATH_CHANGE.find_iter(code) {
        let named: PathBuf = STRING
            .captures_iter(line.as_str())
            .map(|string| string[1].to_owned())
            .collect();
        let starts = module.ancestors().skip(1).take(1 + PARENTS_REACHED);
        roots.extend(starts.filter_map(|start| source_root(&start.join(&named))));
    }
    roots
}

/// None if it is missing, or if packages are installed there.
fn source_root(folder: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    let has_installed = entries.any(|entry| files::extension(&entry.path()) == "dist-info");
    folder.canonicalize().ok().filter(|_| !has_installed)
}

/// The files that importing `name` runs, with the `__init__.py` of each package on the way.
fn resolve(name: &str, importer: &Path, roots: &IndexSet<PathBuf>) -> Vec<PathBuf> {
    let parts = name.trim_start_matches('.');
    let mut found = Vec::new();
    let starts = match name.len() - parts.len() {
        // Tripos puts its own copy first on the path.
        0 if parts.starts_with("tripos_learner") => Vec::new(),
        0 => roots.iter().map(PathBuf::as_path).collect(),
        level => Vec::from_iter(importer.ancestors().nth(level)),
    };
    for start in starts {
        let mut package = start.to_owned();
        for part in parts.split('.') {
            if part == ANY_MODULE {
                found.extend(modules_in(&package));
            } else if part
                .chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
            {
                found.push(package.join(format!("{part}.py")));
                package.push(part);
                found.push(package.join("__init__.py"));
            }
        }
    }
    found.retain(|path| path.is_file());
    found
        .iter()
        .filter_map(|path| files::real_path(path).ok())
        .collect()
}

fn modules_in(package: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(package)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let module = |path: PathBuf| {
        if path.is_dir() {
            path.join("__init__.py")
        } else {
            path
        }
    };
    let mut modules: Vec<_> = entries
        .map(module)
        .filter(|path| files::extension(path) == "py")
        .collect();
    modules.sort();
    modules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_import_finds_its_modules_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let write = |name: &str, text: &str| {
            files::write_whole(&root.join(name), |file| file.write_all(text.as_bytes())).unwrap();
        };
        for name in [
            "app/a.py",
            "app/b.py",
            "app/pkg/__init__.py",
            "app/pkg/leaf.py",
            "lib/far.py",
            "venv/torch.py",
        ] {
            write(name, "");
        }
        write(
            "app/pkg/inner.py",
            "from . import leaf\nfrom .inner import itself",
        );
        write(
            "app/paths.py",
            "sys.path.append(str(Path(__file__).parents[1] / 'lib'))",
        );
        write("venv/torch-2.dist-info/METADATA", "");
        let whole_package = "app/pkg/__init__.py app/pkg/inner.py app/pkg/leaf.py";
        for (code, expected) in [
            ("import json, os.path\n# import a\nimportant = b", ""),
            ("\u{feff}import a as b\r\n", "app/a.py"),
            ("def late():\n    x = 1; import json, \\\n  b", "app/b.py"),
            ("try: from b import thing", "app/b.py"),
            (
                "from pkg import (\n  nothing,  # (why)\n  inner,\n)",
                whole_package,
            ),
            ("importlib.import_module('a')", "app/a.py"),
            ("import_module(f'pkg.{name}')", whole_package),
            ("import_module('pkg.' + name)", whole_package),
            ("sys.path.insert(0, '../lib')\nimport far", "lib/far.py"),
            ("import paths\nimport far", "app/paths.py lib/far.py"),
            ("sys.path.insert(0, '../venv')\nimport torch", ""),
        ] {
            write("app/main.py", code);
            let expected: Vec<_> = expected
                .split_whitespace()
                .map(|name| root.join(name))
                .collect();
            assert_eq!(local_imports(&root.join("app/main.py")), expected, "{code}");
        }
    }
}
