//! What is wrong with a set as one model would read it. A sample of each split tells.

use serde::{Deserialize, Serialize};

use crate::base::warnings::{Cause, Warnings};
use crate::data::{Cache, Example, Set, Split, option_name};
use crate::encode::{Cut, Encoding, Input, Tokens, first_copies, spans};
use crate::train::Recipe;
use crate::{Registry, Result, Seed};

const SAMPLE: usize = 500;
/// A fault in fewer of the questions moves accuracy by less than a point.
const NOTABLE: f64 = 0.01;
const MANY_UNKNOWN: f64 = 0.2;
/// A passage can spare more of its words than a question and its options.
const MANY_UNKNOWN_ASKED: f64 = 0.1;

/// Questions of the sample, but for the tokens.
#[derive(Default, Serialize, Deserialize)]
struct Counts {
    questions: usize,
    empty: usize,
    with_identical_options: usize,
    with_merged_options: usize,
    with_cut_passage: usize,
    with_cut_question: usize,
    with_cut_option: usize,
    passage_tokens: TokenCounts,
    asked_tokens: TokenCounts,
}

#[derive(Default, Serialize, Deserialize)]
struct TokenCounts {
    all: usize,
    unknown: usize,
}

/// `model` names its checkpoint, where the study has others that cut the text elsewhere.
pub(super) fn inspect(
    registry: &Registry,
    recipe: &Recipe,
    model: Option<&str>,
    cache: &Cache,
    warnings: &mut Warnings,
) -> Result<()> {
    let checkpoint = recipe.abilities.checkpoint.as_ref();
    let encoding = checkpoint
        .map(|checkpoint| checkpoint.encoding(registry, &recipe.applied.reader()))
        .transpose()?;
    let key = (
        "inspection",
        &recipe.inputs.checkpoint,
        &recipe.inputs.versions,
        &recipe.settings.input,
    );
    for (name, set) in &recipe.sets {
        if let Some((split, position, share)) = recipe
            .abilities
            .may_see_order
            .then(|| set.favoured_position())
            .flatten()
        {
            let place = split.map_or(name.clone(), |split| format!("{name} {split}"));
            let case = format!(
                "{:.0}% of the answers of {place} are {}",
                100.0 * share,
                option_name(position)
            );
            warnings.add(Cause::ANSWER_POSITION, case);
        }
        cache
            .get_or_make(set, &key, || Counts::new(set, encoding.as_ref()))?
            .warn(name, model, encoding.as_ref(), warnings);
    }
    Ok(())
}

fn sample(examples: &[Example]) -> Vec<Example> {
    let mut drawn = Seed::new(0).of("inspection").shuffled(0..examples.len());
    drawn.truncate(SAMPLE);
    drawn.sort_unstable();
    drawn
        .into_iter()
        .map(|index| examples[index].clone())
        .collect()
}

fn first_written_copies(example: &Example) -> Vec<usize> {
    first_copies(
        &example
            .question()
            .options
            .iter()
            .map(|option| option.trim())
            .collect::<Vec<_>>(),
    )
}

impl Counts {
    fn new(set: &Set, encoding: Option<&Encoding>) -> Result<Self> {
        let examples = Split::ALL.map(|split| sample(set.split(split))).concat();
        let mut counts = Self::default();
        examples.iter().for_each(|example| counts.add_text(example));
        let Some(encoding) = encoding else {
            return Ok(counts);
        };
        let tokens = encoding.tokenize(&examples)?;
        let mut questions = examples.iter().zip(&tokens);
        for Input { batch, .. } in encoding.arrange(&examples, &tokens)? {
            batch.cuts.iter().for_each(|cut| counts.add_cut(cut));
            // A prompt's tokens are not those of its parts.
            if encoding.layout.is_for_language_models() {
                continue;
            }
            for (span, (example, tokens)) in spans(&batch.questions).zip(&mut questions) {
                let read: Vec<_> = batch.options[span]
                    .iter()
                    .map(|at| batch.tokens.get(at.option.clone()))
                    .collect();
                counts.with_merged_options +=
                    usize::from(first_copies(&read) != first_written_copies(example));
                counts.add_tokens(tokens, encoding);
            }
        }
        Ok(counts)
    }

    fn add_text(&mut self, example: &Example) {
        let question = example.question();
        let written = first_written_copies(example);
        self.questions += 1;
        self.empty += usize::from(question.text.trim().is_empty());
        self.with_identical_options +=
            usize::from(written.iter().enumerate().any(|(at, &first)| first < at));
    }

    fn add_tokens(&mut self, tokens: &Tokens, encoding: &Encoding) {
        let unknown = encoding.context.tokenizer.unknown_id();
        self.passage_tokens.add(&tokens.passage, unknown);
        tokens
            .options
            .iter()
            .chain([&tokens.question])
            .for_each(|ids| self.asked_tokens.add(ids, unknown));
    }

    fn add_cut(&mut self, cut: &Cut) {
        self.with_cut_passage += usize::from(cut.passage > 0);
        self.with_cut_question += usize::from(cut.question > 0);
        self.with_cut_option += usize::from(cut.options.iter().any(|&cut| cut > 0));
    }

    fn warn(
        &self,
        set: &str,
        model: Option<&str>,
        encoding: Option<&Encoding>,
        warnings: &mut Warnings,
    ) {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let passages = &self.passage_tokens;
        let asked = &self.asked_tokens;
        let unknown = share(passages.unknown + asked.unknown, passages.all + asked.all);
        let unknown_asked = share(asked.unknown, asked.all);
        if unknown >= MANY_UNKNOWN {
            warnings.add(
                Cause::UNKNOWN_TOKENS,
                format!("{:.0}% in {set}", 100.0 * unknown),
            );
        } else if unknown_asked >= MANY_UNKNOWN_ASKED {
            let case = format!(
                "{:.0}% in the questions and options of {set}",
                100.0 * unknown_asked
            );
            warnings.add(Cause::UNKNOWN_TOKENS, case);
        }

        let length = encoding.map_or(String::new(), |encoding| {
            let model = model.map_or(String::new(), |name| format!(" for {name}"));
            format!(" at length {}{model}", encoding.context.max_length)
        });
        let cut_question = match encoding {
            Some(encoding) if !encoding.keeps_question_end => Cause::CUT_QUESTIONS,
            _ => Cause::CUT_QUESTION_STARTS,
        };
        for (cause, count, least, detail) in [
            (Cause::EMPTY_QUESTIONS, self.empty, 0.5, ""),
            (
                Cause::IDENTICAL_OPTIONS,
                self.with_identical_options,
                NOTABLE,
                "",
            ),
            (Cause::MERGED_OPTIONS, self.with_merged_options, NOTABLE, ""),
            (Cause::CUT_PASSAGES, self.with_cut_passage, NOTABLE, &length),
            (cut_question, self.with_cut_question, NOTABLE, &length),
            (Cause::CUT_OPTIONS, self.with_cut_option, NOTABLE, &length),
        ] {
            let share = share(count, self.questions);
            if share >= least {
                warnings.add(
                    cause,
                    format!("in {:.1}% of the questions of {set}{detail}", 100.0 * share),
                );
            }
        }
    }
}

impl TokenCounts {
    fn add(&mut self, ids: &[u32], unknown: Option<u32>) {
        self.all += ids.len();
        self.unknown += ids.iter().filter(|&&id| Some(id) == unknown).count();
    }
}
