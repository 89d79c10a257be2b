//! Checkpoints from the Hugging Face hub, through its usual cache.

use std::path::PathBuf;

use hf_hub::{HFClientSync, HFError};

use super::{CONFIG, WEIGHTS};
use crate::encode::Tokenizer;
use crate::hub::{self, Bar};
use crate::{Problem, Result};

/// Whether the text could be `owner/model` or `model`.
pub(crate) fn is_hub_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split('/').count() <= 2 && text.split('/').all(is_part)
}

/// The cache's folder for a model. The network is used only if the cache lacks something.
pub(super) fn fetch(name: &str) -> Result<PathBuf> {
    let failure = |file: &str, error: HFError| explain(name, file, &error);
    let client = HFClientSync::new().map_err(|error| failure(CONFIG, error))?;
    let (owner, model) = hf_hub::split_id(name);
    let repository = client.model(owner, model);
    let cached = |file: &str| repository.download_file().filename(file).local_files_only(true).send().ok();
    let download = |file: &str| repository.download_file().filename(file).progress(Bar::new(file)).send();

    let has_tokenizer = Tokenizer::FILES.iter().any(|file| cached(file).is_some());
    let mut weights = cached(WEIGHTS).filter(|_| has_tokenizer && cached(CONFIG).is_some());
    if weights.is_none() {
        if hub::is_offline() {
            let problem =
                Problem::new(format!("`{name}` is no folder, and not in the cache, and HF_HUB_OFFLINE is set"));
            return Err(problem.hint("run `tripos check` once with a network and without that variable").into());
        }
        download(CONFIG).map_err(|error| failure(CONFIG, error))?;
        tracing::info!("downloading {name}");
        for file in Tokenizer::FILES.into_iter().chain([Tokenizer::CONFIG_FILE]) {
            match download(file) {
                Err(error) if !is_absent(&error) => return Err(failure(file, error).into()),
                _ => {}
            }
        }
        // Last, so that a cache that has the weights has the rest.
        weights = Some(download(WEIGHTS).map_err(|error| failure(WEIGHTS, error))?);
    }
    Ok(weights.and_then(|file| file.parent().map(Into::into)).unwrap_or_default())
}

fn is_absent(error: &HFError) -> bool {
    matches!(
        error,
        HFError::EntryNotFound { .. }
            | HFError::RepoNotFound { .. }
            | HFError::AuthRequired { .. }
            | HFError::Forbidden { .. }
    )
}

fn explain(name: &str, file: &str, error: &HFError) -> Problem {
    if !is_absent(error) {
        Problem::new(format!("cannot download {file} of `{name}`: {error}"))
            .hint("check the network, or set `model.encoder` to a folder")
    } else if file == WEIGHTS {
        Problem::new(format!("`{name}` has no {WEIGHTS} on the hub")).hint(super::CONVERT)
    } else {
        Problem::new(format!("unknown checkpoint `{name}`: it is no folder, and the hub offers no such model"))
            .hint("check the name, such as `google-bert/bert-base-uncased`; a private model needs HF_TOKEN")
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
