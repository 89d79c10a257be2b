//! Extra training questions, made from the real ones.

mod eda;
mod thesaurus;
mod wordnet;
mod words;

use crate::data::{Example, Passage};
use crate::{Problem, Registry, Result, Seed};

crate::component::kind!(
    /// Adds a `type` for `[[augment]]`.
    add_augmenter: Augmenter as Augmenter, "augmenter"
);

pub(crate) fn register(registry: &mut Registry) {
    registry.add_augmenter::<eda::Eda>("eda");
}

/// Rewrites training questions without changing their answers.
pub trait Augmenter {
    /// How many questions to add, as a share of the training questions.
    fn fraction(&self) -> f64;

    /// Changes each of the drafts in place. The same question may be among them several times.
    fn rewrite(&self, drafts: &mut [Draft], seed: Seed) -> Result<()>;
}

/// The text of a question. It has no label, so that an augmenter cannot give one away.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draft {
    /// The passage.
    pub passage: String,
    /// The question.
    pub question: String,
    /// The options. Their number and order must stay.
    pub options: Vec<String>,
}

/// How many copies each of the training sets gets: equal shares, whatever their sizes.
pub(crate) fn shares(augmenter: &dyn Augmenter, sizes: &[usize]) -> Vec<usize> {
    let added = (augmenter.fraction() * sizes.iter().sum::<usize>() as f64).round() as usize;
    (0..sizes.len())
        .map(|set| added / sizes.len() + usize::from(set < added % sizes.len()))
        .collect()
}

/// `count` copies, each with the index of its original. No original is taken twice before all were taken once.
pub(crate) fn copies(
    augmenter: &dyn Augmenter,
    originals: &[Example],
    count: usize,
    suffix: &str,
    seed: Seed,
) -> Result<Vec<(usize, Example)>> {
    let chosen: Vec<_> = seed
        .of("choose")
        .shuffled(0..originals.len())
        .into_iter()
        .cycle()
        .take(count)
        .collect();
    let draft = |&index: &usize| {
        let passage = originals[index].passage();
        let question = originals[index].question();
        Draft {
            passage: passage.text.clone(),
            question: question.text.clone(),
            options: question.options.clone(),
        }
    };
    let mut drafts: Vec<_> = chosen.iter().map(draft).collect();
    augmenter.rewrite(&mut drafts, seed.of("rewrite"))?;

    let mut passages = Vec::new();
    for (number, (&index, draft)) in chosen.iter().zip(drafts).enumerate() {
        let mut question = originals[index].question().clone();
        if draft.options.len() != question.options.len() {
            let message = format!(
                "an augmenter changed the number of options of `{}`",
                question.id
            );
            return Err(Problem::new(message).into());
        }
        question.id = format!("{}+{suffix}{}", question.id, number / originals.len());
        question.text = draft.question;
        question.options = draft.options;
        let mut passage = Passage::new(
            &question.id,
            draft.passage,
            originals[index].passage().split,
        );
        passage.questions.push(question);
        passages.push(passage);
    }
    Ok(chosen
        .into_iter()
        .zip(Example::from_passages(passages))
        .collect())
}
