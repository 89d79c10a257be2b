//! What a spec's text needs beside it to be read again: its parents, its flags, and where its paths led.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::migration::migrate_flag;
use super::{Recorded, Spec, parse};
use crate::base::files;
use crate::base::names::{RUN_RECORD, STORED_SPEC};
use crate::base::terminal::{on_one_line, shell_line};
use crate::base::versioned::{read_versioned, write_versioned};
use crate::component::node::{Node, Origin};
use crate::component::{Folder, PathFinder, Places};
use crate::{Registry, Result};

const FILE: &str = "sources.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    /// The spec's name when it was first run. Its paths are relative to that.
    file: String,
    /// The text of each spec that it extends.
    parents: IndexMap<String, String>,
    /// The `--set` flags.
    set: Vec<String>,
    pub paths: Places,
}

impl Sources {
    /// None unless the folder is a run's that recorded them.
    pub fn stored_in(folder: &Path) -> Result<Option<Self>> {
        if !folder.join(FILE).is_file() || !folder.join(RUN_RECORD).is_file() {
            return Ok(None);
        }
        let stored: Self = read_versioned(&folder.join(FILE))?;
        Ok(Some(Self {
            paths: stored.paths.read_in(folder),
            ..stored
        }))
    }

    /// The `--set` flags of the run in this folder, as far as they can be read.
    pub fn flags_of(folder: &Path) -> Vec<String> {
        let stored = Self::stored_in(folder).ok().flatten();
        let sources = stored.or_else(|| Self::from_command_line(folder));
        sources.unwrap_or_default().set
    }

    /// `paths` must be relative to the folder already.
    pub fn write(&self, folder: &Path, paths: Places) -> Result<()> {
        write_versioned(
            &folder.join(FILE),
            &Self {
                paths,
                ..self.clone()
            },
        )
    }

    /// Gives another version of a run the sources of this one, which lies beside it.
    pub fn copy(from: &Path, to: &Path) -> Result<()> {
        if from.join(FILE).exists() {
            return files::copy_file(&from.join(FILE), &to.join(FILE));
        }
        Self::from_command_line(from).map_or(Ok(()), |sources| sources.write(to, Places::default()))
    }

    /// Earlier releases recorded only their command line. It holds in the folder where that was typed.
    fn from_command_line(folder: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            command: Vec<String>,
        }
        let Record { command } = read_versioned(&folder.join(RUN_RECORD)).ok()?;
        let mut sources = Self::default();
        let mut words = command.into_iter();
        while let Some(word) = words.next() {
            match word.strip_prefix("--set=") {
                Some(flag) => sources.set.push(flag.to_owned()),
                None if word == "--set" => sources.set.extend(words.next()),
                None if word.ends_with(".toml") => sources.file = word,
                None => {}
            }
        }
        Some(sources)
    }

    /// None unless it is a run's copy of its spec.
    fn for_stored_spec(path: &Path) -> Result<Option<Self>> {
        let Some(folder) = path.parent().filter(|_| path.ends_with(STORED_SPEC)) else {
            return Ok(None);
        };
        Ok(Self::stored_in(folder)?.or_else(|| Self::from_command_line(folder)))
    }
}

/// `--set` flags as they were typed. None if there were none.
pub(crate) fn typed_flags(set: &[String]) -> Option<String> {
    let words = set.iter().flat_map(|flag| ["--set", flag]);
    (!set.is_empty()).then(|| on_one_line(&shell_line(words)).into_owned())
}

impl Spec {
    pub(super) fn with_sources(
        registry: &Registry,
        path: &Path,
        overrides: &[String],
    ) -> Result<Self> {
        let sources = Sources::for_stored_spec(path)?;
        let is_stored = sources.is_some();
        let mut sources = sources.unwrap_or_else(|| Sources {
            file: path.to_string_lossy().into_owned(),
            ..Sources::default()
        });
        if let Some(flags) = typed_flags(&sources.set) {
            tracing::info!("with the flags that it ran with: {flags}");
        }
        let stored = PathFinder::new(sources.paths.clone());
        // Today's flags name today's files.
        let given = PathFinder::new(Places::default());
        let text = files::read_text(path, parse::MAX_SPEC_BYTES)?;
        let mut loader = parse::Loader {
            finder: &stored,
            parents: &mut sources.parents,
            is_stored,
            chain: Vec::new(),
        };
        let root = loader.load(path, Path::new(&sources.file), &text)?;
        let old_flags = sources.set.iter().map(|flag| {
            let (mut keys, mut value) = parse::assignment(flag, stored.within(Path::new("")))?;
            migrate_flag(&mut keys, &mut value);
            Ok((keys, value))
        });
        let new_flags = overrides
            .iter()
            .map(|flag| parse::assignment(flag, given.within(Path::new(""))));
        let flags = old_flags.chain(new_flags);
        let mut new_keys = overrides.iter().filter_map(|flag| flag.rsplit_once('='));
        let is_other_model = new_keys.any(|(keys, _)| keys.contains("pretrained"));
        let recorded = path
            .parent()
            .filter(|_| is_stored)
            .map(|run| Recorded::read(registry, run, is_other_model));
        let spec = Self::resolve(
            registry,
            root,
            flags.collect(),
            recorded.transpose()?.map(Into::into),
        )?;
        sources.set.extend_from_slice(overrides);
        sources.paths = stored.met();
        sources.paths.0.extend(given.met().0);
        Ok(Self {
            file: Some((path.to_owned(), text)),
            sources: Some(sources),
            ..spec
        })
    }

    /// As [`from_json`](Self::from_json), with paths that are relative to `folder`.
    pub(crate) fn from_json_in(registry: &Registry, json: &Value, folder: Folder) -> Result<Self> {
        Self::resolve(
            registry,
            Node::from_json(
                json,
                &Origin {
                    place: "the spec".into(),
                    folder,
                },
            ),
            Vec::new(),
            None,
        )
    }
}
