//! Imports lead one way: down the floors, and in no circle between the modules of any folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::UseTree;
use syn::visit::{self, Visit};

/// From the lowest. `docs/architecture.md` says what each is for.
const FLOORS: [&str; 13] = [
    "base",
    "component",
    "data",
    "methods",
    "encode",
    "nn",
    "learner",
    "spec",
    "train",
    "store",
    "analysis",
    "study",
    "cli",
];

/// From the crate's root.
type ItemPath = Vec<String>;

/// The paths that a file's code names, apart from its tests.
#[derive(Default)]
struct Module {
    paths: Vec<ItemPath>,
    /// Those that `use` gives a name.
    names: BTreeMap<String, ItemPath>,
}

impl Module {
    fn add_use(&mut self, mut path: ItemPath, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.add_use(path.clone(), item));
            }
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.names.insert(ident.to_string(), path.clone());
            }
            UseTree::Glob(_) => {}
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }
}

struct Source(BTreeMap<ItemPath, Module>);

impl Source {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut modules = BTreeMap::new();
        for file in walkdir::WalkDir::new(&root).into_iter().flatten() {
            let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
            let Some(path) = path
                .strip_suffix(".rs")
                .filter(|path| !path.ends_with("tests") && *path != "main")
            else {
                continue;
            };
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&fs::read_to_string(file.path()).unwrap()).unwrap());
            let names = path
                .split('/')
                .filter(|name| !["mod", "lib"].contains(name));
            modules.insert(names.map(String::from).collect(), module);
        }
        Self(modules)
    }

    /// The module that defines what `path` names within `module`, through any re-exports.
    fn home(&self, mut module: ItemPath, path: &[String]) -> ItemPath {
        for name in path {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ => match self.0[&module]
                    .names
                    .get(name)
                    .filter(|import| import[0] != *name)
                {
                    Some(import) => module = self.home(module, import),
                    None => break,
                },
            }
        }
        module
    }

    /// For each module, those beside it in its folder that it or any module within it imports.
    fn imports(&self) -> BTreeMap<ItemPath, BTreeSet<ItemPath>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (importer, module) in &self.0 {
            for imported in module
                .paths
                .iter()
                .map(|path| self.home(importer.clone(), path))
            {
                if let Some(depth) = importer.iter().zip(&imported).position(|(a, b)| a != b) {
                    imports
                        .entry(importer[..=depth].to_vec())
                        .or_default()
                        .insert(imported[..=depth].to_vec());
                }
            }
        }
        imports
    }
}

#[test]
fn a_floor_imports_only_lower_ones() {
    let height = |module: &ItemPath| {
        FLOORS
            .iter()
            .position(|floor| *floor == module[0])
            .expect("it is no floor")
    };
    let imports = Source::read().imports();
    assert!(imports[&vec!["cli".to_owned()]].contains(&vec!["study".to_owned()]));
    for (importer, imported) in imports.iter().filter(|(importer, _)| importer.len() == 1) {
        let higher = imported
            .iter()
            .find(|module| height(module) > height(importer));
        assert_eq!(higher, None, "{importer:?} imports a higher floor");
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut imports = Source::read().imports();
    assert!(imports.keys().any(|module| module.len() > 3));
    // What is left when modules that import none of the rest are taken away, again and again, leads to a circle.
    while let Some((lowest, _)) = imports
        .iter()
        .find(|(_, all)| all.iter().all(|one| !imports.contains_key(one)))
    {
        imports.remove(&lowest.clone());
    }
    assert_eq!(
        Vec::from_iter(imports.keys().map(|module| module.join("::"))),
        [""; 0]
    );
}
