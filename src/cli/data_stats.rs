use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use indexmap::IndexMap;

use super::data_input::{DataInput, name_and_path, title_of};
use super::flags::announce_programs;
use super::output::{Output, paragraphs, percent, table, warn};
use crate::analysis::Table;
use crate::base::files;
use crate::data::stats::{Counts, Extent, LengthLimits, Stats, TokenCounter};
use crate::data::{Passage, Remarks, Split};
use crate::nn::Checkpoint;
use crate::store::Store;
use crate::study::plan::Plan;
use crate::{Machine, Registry, Result, Spec};

/// A tag with more values shows only its commonest; `--json` has them all.
const MAX_TAG_VALUES: usize = 12;

/// Describe questions: sizes, vocabulary, labels, tags, truncation, shortcuts and leakage
#[derive(Args)]
pub(super) struct DataStats {
    /// Files or folders of questions, each as PATH or NAME=PATH; or one spec, for the sets of its first arm
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// The lengths whose cuts are shown
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        default_value = "128,256,320,380,512"
    )]
    max_length: Vec<usize>,
    /// The model whose tokenizer measures the cuts [default: a spec's, or else a token for each word]
    #[arg(long, value_name = "NAME")]
    pretrained: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: DataInput,
}

fn open_checkpoint(registry: &Registry, argument: &std::path::Path) -> Result<Checkpoint> {
    let store = Store::new(&Machine::load(serde_json::Map::new())?.runs);
    let path = super::model::NamedModel::find(&store, argument, None)?.one()?;
    Checkpoint::open(
        registry,
        &crate::store::model_of_trial(&path)?.unwrap_or(path),
    )
}

impl DataStats {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let checkpoint = self
            .pretrained
            .as_ref()
            .map(|name| open_checkpoint(registry, name))
            .transpose()?;
        let stats = match &self.inputs[..] {
            [spec] if files::extension(spec) == "toml" => self.measure_spec(
                registry,
                &Spec::load(registry, spec, &["train.drop_leaked=false".to_owned()])?,
                checkpoint.as_ref(),
            )?,
            _ => self.measure_paths(checkpoint.as_ref())?,
        };
        self.output.print(&stats, describe)
    }

    fn measure_paths(&self, checkpoint: Option<&Checkpoint>) -> Result<Stats> {
        let mut remarks = Remarks::default();
        let mut sets = IndexMap::<_, Vec<_>>::new();
        let passages = self.input.read_levels(&self.inputs, &mut remarks)?;
        self.input.settle(&mut remarks)?;
        remarks
            .notes
            .iter()
            .for_each(|note| tracing::info!("{note}"));
        let title = title_of(name_and_path(&self.inputs[0]).1);
        for passage in &passages {
            sets.entry(passage.level.as_ref().unwrap_or(&title).clone())
                .or_default()
                .push(passage);
        }
        self.measure(&sets, checkpoint)
    }

    fn measure_spec(
        &self,
        registry: &Registry,
        spec: &Spec,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Stats> {
        let machine = Machine::load(serde_json::Map::new())?;
        announce_programs(registry, spec, &machine);
        let plan = Plan::new(
            registry,
            spec,
            &machine,
            Store::new(&machine.runs).read_only_cache(),
        )?;
        warn(plan.warnings.clauses());
        let recipe = plan.arm(None)?.1;
        let sets = recipe.sets.iter().map(|(name, set)| {
            (
                name.clone(),
                Split::ALL.map(|split| set.passages(split)).concat(),
            )
        });
        self.measure(
            &sets.collect(),
            checkpoint.or(recipe.abilities.checkpoint.as_deref()),
        )
    }

    fn measure(
        &self,
        sets: &IndexMap<String, Vec<&Passage>>,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Stats> {
        let max_lengths = &self.max_length;
        let Some(tokenizer) = checkpoint.map(|checkpoint| &*checkpoint.tokenizer) else {
            return Stats::compute(
                sets,
                &LengthLimits {
                    max_lengths,
                    tokenizer: None,
                },
            );
        };
        let count = &|text: &str| Ok(tokenizer.ids(text)?.len());
        let tokenizer = Some(TokenCounter {
            count,
            frame: tokenizer.frame.tokens(),
        });
        Stats::compute(
            sets,
            &LengthLimits {
                max_lengths,
                tokenizer,
            },
        )
    }
}

fn describe(stats: &Stats) -> String {
    let mut parts = Vec::new();
    for (name, set) in &stats.sets {
        let splits = set
            .splits
            .iter()
            .map(|(split, counts)| (split.to_string(), counts));
        parts.push(figures(
            name,
            &splits
                .chain([("all".to_owned(), &set.total)])
                .collect::<Vec<_>>(),
        ));
    }
    if stats.sets.len() > 1 {
        parts.push(format!(
            "In all, {} passages and {} questions.",
            stats.all.total.passages, stats.all.total.questions
        ));
        let header = ["% of vocabulary not in".to_owned()]
            .into_iter()
            .chain(stats.sets.keys().cloned())
            .collect();
        let row = |(name, rates): (&String, &IndexMap<String, f64>)| {
            let cells = stats.sets.keys().map(|other| {
                rates
                    .get(other)
                    .map_or("-".to_owned(), |&rate| percent(rate))
            });
            [name.clone()].into_iter().chain(cells).collect()
        };
        parts.push(table(&Table {
            header,
            rows: stats.non_repetition.iter().map(row).collect(),
            figures: 1..usize::MAX,
        }));
    }
    parts.push(
        stats
            .leaks
            .iter()
            .map(|leak| format!("leak: {leak}"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    if !stats.tokenized {
        parts.push(
            "Cuts count a token for each word, so they are too low; `--pretrained NAME` measures them.".to_owned(),
        );
    }
    paragraphs(parts)
}

/// A column for each split. The last one holds them all.
fn figures(set: &str, columns: &[(String, &Counts)]) -> String {
    let total = columns[columns.len() - 1].1;
    let mut rows = Vec::new();
    let mut row = |name: &str, cell: &dyn Fn(&Counts) -> Option<String>| {
        let cells = columns
            .iter()
            .map(|(_, counts)| cell(counts).unwrap_or_else(|| "-".to_owned()));
        rows.push([name.to_owned()].into_iter().chain(cells).collect());
    };
    let extent = |extent: &Option<Extent>| {
        extent
            .as_ref()
            .map(|Extent { min, mean, max }| format!("{min}/{mean:.1}/{max}"))
    };
    row("passages", &|counts| Some(counts.passages.to_string()));
    row("questions", &|counts| Some(counts.questions.to_string()));
    row("with an answer", &|counts| {
        Some(counts.labelled.to_string())
    });
    row("options", &|counts| {
        Some(
            counts
                .options
                .keys()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        )
    });
    row("questions a passage (min/mean/max)", &|counts| {
        extent(&counts.questions_per_passage)
    });
    row("sentences a passage", &|counts| {
        extent(&counts.passage_sentences)
    });
    row("words a passage", &|counts| extent(&counts.passage_words));
    row("words a question", &|counts| extent(&counts.question_words));
    row("words an option", &|counts| extent(&counts.option_words));
    row("words", &|counts| Some(counts.words.to_string()));
    row("vocabulary", &|counts| Some(counts.vocabulary.to_string()));
    for (index, letter) in ('A'..='Z').enumerate().take(total.labels.len()) {
        row(&format!("% of answers {letter}"), &|counts| {
            counts.labels.get(index).copied().map(percent)
        });
    }
    for (tag, shares) in &total.tags {
        let mut commonest: Vec<_> = shares.iter().collect();
        commonest.sort_by(|a, b| b.1.total_cmp(a.1));
        for value in commonest
            .into_iter()
            .take(MAX_TAG_VALUES)
            .map(|(value, _)| value)
            .collect::<BTreeSet<_>>()
        {
            row(&format!("% with {tag} = {value}"), &|counts| {
                counts.tags.get(tag)?.get(value).copied().map(percent)
            });
        }
    }
    row("% right by chance", &|counts| {
        Some(percent(counts.shortcuts.as_ref()?.chance))
    });
    row("% right by the longest option", &|counts| {
        Some(percent(counts.shortcuts.as_ref()?.longest_option))
    });
    row("% right by word overlap", &|counts| {
        Some(percent(counts.shortcuts.as_ref()?.word_overlap))
    });
    for (index, cut) in total.cuts.iter().enumerate() {
        row(
            &format!("% cut at {} (questions/passage text)", cut.max_length),
            &|counts| {
                Some(format!(
                    "{}/{}",
                    percent(counts.cuts[index].questions),
                    percent(counts.cuts[index].passage_tokens)
                ))
            },
        );
    }
    let header = [set.to_owned()]
        .into_iter()
        .chain(columns.iter().map(|(name, _)| name.clone()))
        .collect();
    table(&Table {
        header,
        rows,
        figures: 1..usize::MAX,
    })
}
