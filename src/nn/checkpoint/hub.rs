//! Checkpoints from the Hugging Face hub, through its usual cache.

use std::path::PathBuf;

use super::{CONFIG, WEIGHTS};
use crate::encode::Tokenizer;
use crate::hub::{Download, Failure, Repository, Snapshot};
use crate::{Problem, Registry, Result};

const TOKENIZER_FILES: [&str; 3] = [Tokenizer::FILES[0], Tokenizer::FILES[1], Tokenizer::CONFIG_FILE];

/// Whether the text could be `owner/model` or `model`.
pub(crate) fn is_hub_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split('/').count() <= 2 && text.split('/').all(is_part)
}

/// The cache's folder for a model. The network is used only if the cache lacks a file, or holds a damaged one.
pub(super) fn fetch(registry: &Registry, name: &str) -> Result<PathBuf> {
    let repository = Repository::model(name);
    let has_model = |cached: &Snapshot| {
        cached.has(CONFIG) && cached.has(WEIGHTS) && Tokenizer::FILES.iter().any(|file| cached.has(file))
    };
    let Some(cached) = repository.cached().filter(has_model) else {
        let download = repository.download(None).map_err(|failure| {
            Problem::new(format!("`{name}` is no folder, and not in the cache, and {failure}"))
                .hint("run `tripos check` once with a network and without that variable")
        })?;
        return complete(registry, name, download);
    };
    let mut files = [CONFIG, WEIGHTS].into_iter().chain(TOKENIZER_FILES);
    let Some((file, fault)) = files.find_map(|file| Some((file, cached.fault(file)?))) else {
        return Ok(cached.folder);
    };
    let damage = format!("the cached {file} of `{name}` is damaged ({fault})");
    // The same commit, since a newer one would be another model.
    let download = repository.download(Some(cached.commit)).map_err(|failure| {
        Problem::in_file(&cached.folder.join(file), format!("{damage}, and {failure}"))
            .hint("run `tripos check` once with a network and without that variable, which replaces the file")
    })?;
    tracing::warn!("warning: {damage}, so it is downloaded again");
    complete(registry, name, download)
}

fn complete(registry: &Registry, name: &str, mut download: Download<'_>) -> Result<PathBuf> {
    let config = download.file(CONFIG).map_err(|failure| explain(name, CONFIG, &failure))?;
    super::check_family(registry, &config)?;
    tracing::info!("downloading {name}");
    for file in TOKENIZER_FILES {
        download.optional_file(file).map_err(|failure| explain(name, file, &failure))?;
    }
    // Last, so that a cache that has the weights has the rest.
    download.file(WEIGHTS).map_err(|failure| explain(name, WEIGHTS, &failure))?;
    download.finish()
}

fn explain(name: &str, file: &str, failure: &Failure) -> Problem {
    match (file, failure) {
        (WEIGHTS, Failure::NotFound) => {
            Problem::new(format!("`{name}` has no {WEIGHTS} on the hub")).hint(super::CONVERT)
        }
        (CONFIG, Failure::NotFound | Failure::NotPublic) => {
            Problem::new(format!("unknown checkpoint `{name}`: it is no folder, and the hub offers no such model"))
                .hint("check the name, such as `google-bert/bert-base-uncased`; a private model needs HF_TOKEN")
        }
        _ => failure.explain(&format!("{file} of `{name}`"), "set `model.pretrained` to a folder"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_not_hub_names() {
        assert!(["bert-base-uncased", "google/bert_uncased_L-2_H-128_A-2"].into_iter().all(is_hub_name));
        assert!(!["", "./bert", "../bert", "/bert", "a/b/c", "my bert", "~/bert"].into_iter().any(is_hub_name));
    }
}
