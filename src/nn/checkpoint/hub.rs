//! Checkpoints from the Hugging Face hub, through its usual cache.

use super::CONFIG;
use super::published::{FORMS, shards_of};
use crate::base::hub::{Download, Failure, Repository, Snapshot};
use crate::encode::{SavedChat, Tokenizer};
use crate::{Problem, Registry, Result};

const TOKENIZER_FILES: [&str; 4] = [
    Tokenizer::FILES[0],
    Tokenizer::FILES[1],
    Tokenizer::CONFIG_FILE,
    SavedChat::FILE,
];

/// Whether the text could be `owner/model` or `model`, perhaps with `@revision`.
pub(crate) fn is_hub_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    let (name, revision) = name_and_revision(text);
    name.split('/').count() <= 2
        && [name]
            .into_iter()
            .chain(revision)
            .flat_map(|text| text.split('/'))
            .all(is_part)
}

pub(super) fn name_and_revision(text: &str) -> (&str, Option<&str>) {
    text.split_once('@')
        .map_or((text, None), |(name, revision)| (name, Some(revision)))
}

/// The cache's folder for a model. The network is used only if the cache lacks a file, or holds a damaged one.
pub(super) fn fetch(registry: &Registry, model: &str, revision: Option<&str>) -> Result<Snapshot> {
    let repository = Repository::model(model, revision);
    let name = &revision.map_or_else(
        || model.to_owned(),
        |revision| format!("{model}@{revision}"),
    );
    let with_weights = |cached: Snapshot| {
        let form = FORMS.into_iter().find(|form| cached.has(form))?;
        let shards = shards_of(&cached.folder, form).ok()?;
        let has_tokenizer = Tokenizer::FILES.iter().any(|file| cached.has(file));
        (cached.has(CONFIG) && has_tokenizer && shards.iter().all(|shard| cached.has(shard)))
            .then_some((cached, shards))
    };
    let Some((cached, shards)) = repository.cached().and_then(with_weights) else {
        let download = repository.download(None).map_err(|failure| {
            Problem::new(format!(
                "`{name}` is no folder, and not in the cache, and {failure}"
            ))
            .hint("run `tripos check` once with a network and without that variable")
        })?;
        return complete(registry, name, download);
    };
    let mut files = [CONFIG]
        .into_iter()
        .chain(shards.iter().map(String::as_str))
        .chain(TOKENIZER_FILES);
    let Some((file, fault)) = files.find_map(|file| Some((file, cached.fault(file)?))) else {
        return Ok(cached);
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

fn complete(registry: &Registry, name: &str, mut download: Download<'_>) -> Result<Snapshot> {
    let config = download
        .file(CONFIG)
        .map_err(|failure| explain(name, CONFIG, &failure))?;
    super::faults::check_family(registry, &config)?;
    tracing::info!("downloading {name}");
    for file in TOKENIZER_FILES {
        download
            .optional_file(file)
            .map_err(|failure| explain(name, file, &failure))?;
    }
    // Last, so that a cache that has the weights has the rest.
    for form in FORMS {
        if download
            .optional_file(form)
            .map_err(|failure| explain(name, form, &failure))?
        {
            for shard in shards_of(config.parent().unwrap_or(&config), form)?
                .iter()
                .filter(|shard| *shard != form)
            {
                download
                    .file(shard)
                    .map_err(|failure| explain(name, shard, &failure))?;
            }
            return download.finish();
        }
    }
    let problem = Problem::new(format!(
        "`{name}` has no {} or {} on the hub",
        FORMS[0], FORMS[2]
    ));
    Err(problem
        .hint("load the model in Transformers, and call `save_pretrained(folder)`")
        .into())
}

fn explain(name: &str, file: &str, failure: &Failure) -> Problem {
    match (file, failure) {
        (CONFIG, Failure::NotFound | Failure::NotPublic) => {
            Problem::new(format!("unknown checkpoint `{name}`: it is no folder, and the hub offers no such model"))
                .hint("check the name, such as `google-bert/bert-base-uncased`; a private model needs HF_TOKEN")
        }
        (CONFIG, _) => {
            failure.explain(&format!("{file} of `{name}`, which is no folder"), "set `model.pretrained` to a folder")
        }
        _ => failure.explain(&format!("{file} of `{name}`"), "set `model.pretrained` to a folder"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_not_hub_names() {
        assert!(
            [
                "bert-base-uncased",
                "a/b@refs/pr/1",
                "google/bert_uncased_L-2_H-128_A-2"
            ]
            .into_iter()
            .all(is_hub_name)
        );
        assert!(
            ![
                "", "./bert", "../bert", "/bert", "a/b/c", "a@", "a@../b", "my bert", "~/bert"
            ]
            .into_iter()
            .any(is_hub_name)
        );
    }
}
