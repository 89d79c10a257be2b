use clap::Args;
use serde::Serialize;

use super::flags::SpecFlags;
use super::output::{Output, counted};
use crate::data::{Example, Split};
use crate::encode::{Cut, Encoding};
use crate::store::Store;
use crate::train::Recipe;
use crate::{Problem, Registry, Result, Seed};

/// Print a spec's questions as the model will see them: augmented, tokenised and cut
#[derive(Args)]
pub(super) struct DataShow {
    /// Questions from each set, and as many of its augmented copies
    #[arg(long, value_name = "N", default_value_t = 2)]
    count: usize,
    /// The split to take them from [default: train, or else test, or else dev]
    #[arg(long)]
    split: Option<Split>,
    /// The arm whose settings apply [default: the first]
    #[arg(long)]
    arm: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    spec: SpecFlags,
}

#[derive(Serialize)]
struct Report {
    questions: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    id: String,
    set: String,
    /// The id of the question that this is an augmented copy of.
    original: Option<String>,
    passage: String,
    question: String,
    options: Vec<String>,
    label: Option<usize>,
    sequences: Vec<Sequence>,
    cut: Cut,
    /// The tokens that were cut, by the text that they were cut from.
    cut_tokens: indexmap::IndexMap<String, Vec<String>>,
}

#[derive(Serialize)]
struct Sequence {
    tokens: Vec<String>,
    ids: Vec<u32>,
    types: Vec<u32>,
}

impl DataShow {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let questions =
            self.spec
                .with_plan(registry, None, Store::read_only_cache, |plan, _| {
                    self.questions(
                        registry,
                        plan.arm(self.arm.as_deref())?.1,
                        Seed::new(plan.spec.seeds[0]),
                    )
                })?;
        self.output.print(&Report { questions }, |report| {
            report.questions.iter().map(describe).collect()
        })
    }

    fn questions(&self, registry: &Registry, recipe: &Recipe, seed: Seed) -> Result<Vec<Shown>> {
        let checkpoint = recipe.abilities.checkpoint.as_ref().ok_or_else(|| {
            let problem = Problem::new(format!(
                "the learner `{}` is given text, and makes its own tokens",
                recipe.settings.learner.name()
            ));
            problem.hint("name an arm of the native learner with `--arm`")
        })?;
        let encoding = checkpoint.encoding(registry, &recipe.applied.reader())?;
        let has = |split: &Split| {
            recipe
                .sets
                .values()
                .any(|set| !set.split(*split).is_empty())
        };
        let first = [Split::Train, Split::Test]
            .into_iter()
            .find(has)
            .unwrap_or(Split::Dev);
        let split = self.split.unwrap_or(first);
        if !has(&split) {
            let problem = Problem::new(format!("the arm has no {split} questions")).at("--split");
            return Err(problem.hint(format!("pass `--split {first}`")).into());
        }
        let pool = if split == Split::Train {
            recipe.pool(registry, seed)?
        } else {
            Default::default()
        };
        let mut shown = Vec::new();
        for (name, set) in &recipe.sets {
            for example in set.split(split).iter().take(self.count) {
                shown.push(show(&encoding, name, example, None)?);
            }
            let in_pool = pool.sets.get(name).cloned().unwrap_or_default();
            for copy in in_pool
                .filter(|&index| pool.original(index) != index)
                .take(self.count)
            {
                shown.push(show(
                    &encoding,
                    name,
                    pool.example(copy),
                    Some(pool.example(pool.original(copy))),
                )?);
            }
        }
        Ok(shown)
    }
}

fn show(
    encoding: &Encoding,
    set: &str,
    example: &Example,
    original: Option<&Example>,
) -> Result<Shown> {
    let examples = std::slice::from_ref(example);
    let tokens = encoding.tokenize(examples)?;
    let input = encoding.arrange(examples, &tokens)?.remove(0);
    let tokens = &tokens[0];
    let cut = input.batch.cuts[0].clone();
    let pieces = |ids: &[u32]| encoding.context.tokenizer.pieces(ids);
    // Of a prompt, only the options in their context are shown, and only the passage has tokens of its own.
    let is_prompt = encoding.layout.is_for_language_models();
    let sequence = |span: std::ops::Range<usize>| {
        let ids = &input.batch.tokens[span.clone()];
        Sequence {
            tokens: pieces(ids),
            ids: ids.to_vec(),
            types: input.batch.types[span].to_vec(),
        }
    };
    let options = tokens.options.iter().zip(&cut.options).enumerate();
    let cut_until = if encoding.keeps_question_end {
        cut.question
    } else {
        usize::MAX
    }
    .min(tokens.question.len());
    let texts = [
        ("passage".to_owned(), &tokens.passage[..], cut.passage),
        (
            "question".to_owned(),
            &tokens.question[..cut_until],
            cut.question,
        ),
    ];
    let texts = texts
        .into_iter()
        .chain(options.map(|(index, (ids, &cut))| (format!("option {index}"), &ids[..], cut)));
    let lost = texts
        .take(if is_prompt { 1 } else { usize::MAX })
        .filter(|&(_, _, cut)| cut > 0);
    let cut_tokens = lost
        .map(|(name, ids, cut)| (name, pieces(&ids[ids.len().saturating_sub(cut)..])))
        .collect();
    let sequences = input.batch.sequences().take(if is_prompt {
        tokens.options.len()
    } else {
        usize::MAX
    });
    let question = example.question();
    Ok(Shown {
        id: question.id.clone(),
        set: set.to_owned(),
        original: original.map(|original| original.question().id.clone()),
        passage: example.passage().text.clone(),
        question: question.text.clone(),
        options: question.options.clone(),
        label: question.label,
        sequences: sequences.map(sequence).collect(),
        cut,
        cut_tokens,
    })
}

fn describe(shown: &Shown) -> String {
    let copy = shown.original.as_ref().map_or(String::new(), |original| {
        format!(", an augmented copy of {original}")
    });
    let answer = shown
        .label
        .map_or("unknown".to_owned(), |label| format!("option {label}"));
    let mut text = format!(
        "{} of {}{copy}; the answer is {answer}\n",
        shown.id.escape_debug(),
        shown.set
    );
    // What all sequences start with is printed once.
    let first = shown
        .sequences
        .first()
        .map_or(&[][..], |sequence| &sequence.tokens);
    let in_common = |sequence: &Sequence| {
        first
            .iter()
            .zip(&sequence.tokens)
            .take_while(|(a, b)| a == b)
            .count()
    };
    let shared = shown.sequences.iter().map(in_common).min().unwrap_or(0);
    text += &format!("  {}\n", first[..shared].join(" "));
    for (index, Sequence { tokens, .. }) in shown
        .sequences
        .iter()
        .enumerate()
        .filter(|_| shown.sequences.len() > 1)
    {
        text += &format!(
            "    {index}: ... {} ({})\n",
            tokens[shared..].join(" "),
            counted(tokens.len(), "token")
        );
    }
    for (part, tokens) in &shown.cut_tokens {
        text += &format!(
            "  cut from the {part}, {}: {}\n",
            counted(tokens.len(), "token"),
            tokens.join(" ")
        );
    }
    text + "\n"
}
