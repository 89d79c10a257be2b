//! Sums over passages that can be added up, and the figures that they come to.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use super::shortcuts::{self, Shortcuts};
use crate::Result;
use crate::data::{Passage, Question, words};

/// `[CLS]` and two `[SEP]`s.
const DEFAULT_FRAME: usize = 3;

/// How to measure what each `max_length` would cut.
pub(crate) struct LengthLimits<'a> {
    pub max_lengths: &'a [usize],
    /// Without one, each word counts as a token.
    pub tokenizer: Option<TokenCounter<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct TokenCounter<'a> {
    pub count: &'a (dyn Fn(&str) -> Result<usize> + Sync),
    /// The special tokens around a pair of texts.
    pub frame: usize,
}

#[derive(Serialize)]
pub(crate) struct Counts {
    pub passages: usize,
    pub questions: usize,
    /// Questions whose answer is known.
    pub labelled: usize,
    /// Number of options -> questions with that many.
    pub options: BTreeMap<usize, usize>,
    pub passage_sentences: Option<Extent>,
    pub passage_words: Option<Extent>,
    pub question_words: Option<Extent>,
    pub option_words: Option<Extent>,
    pub questions_per_passage: Option<Extent>,
    pub words: usize,
    pub vocabulary: usize,
    /// The share of the answers that each option has.
    pub labels: Vec<f64>,
    /// For each tag, the share of all questions that each value has.
    pub tags: BTreeMap<String, BTreeMap<String, f64>>,
    pub shortcuts: Option<Shortcuts>,
    pub cuts: Vec<Cut>,
}

#[derive(Serialize)]
pub(crate) struct Extent {
    pub min: usize,
    pub mean: f64,
    pub max: usize,
}

#[derive(Serialize)]
pub(crate) struct Cut {
    pub max_length: usize,
    /// The share of the questions that don't fit.
    pub questions: f64,
    /// The share of their passages' tokens that all questions together lose.
    pub passage_tokens: f64,
}

/// A value -> how often it occurs.
#[derive(Default)]
struct Histogram<T>(BTreeMap<T, usize>);

#[derive(Default)]
pub(super) struct Tally {
    passage_sentences: Histogram<usize>,
    passage_words: Histogram<usize>,
    question_words: Histogram<usize>,
    option_words: Histogram<usize>,
    questions_per_passage: Histogram<usize>,
    options: Histogram<usize>,
    labels: Histogram<usize>,
    tags: Histogram<(String, String)>,
    /// For each question, the tokens of its passage and of all else in its longest sequence.
    tokens: Vec<(usize, usize)>,
    /// Among how many options each shortcut had to guess, when the right one was among them.
    guesses: [Histogram<usize>; 3],
    vocabulary: HashSet<u64>,
}

impl Tally {
    pub fn with(mut self, passage: &Passage, limits: &LengthLimits<'_>) -> Result<Self> {
        let (words, tokens) = self.measure(&passage.text, limits)?;
        self.passage_words.add(words);
        self.passage_sentences
            .add(passage.text.unicode_sentences().count());
        self.questions_per_passage.add(passage.questions.len());
        let passage_words: HashSet<_> = words::from_text(&passage.text).into_iter().collect();
        for question in &passage.questions {
            let rest = self.add_question(question, limits)?;
            self.tokens.push((
                tokens,
                rest + limits
                    .tokenizer
                    .map_or(DEFAULT_FRAME, |tokenizer| tokenizer.frame),
            ));
            for (guesses, among) in self
                .guesses
                .iter_mut()
                .zip(shortcuts::guesses(question, &passage_words))
            {
                among.into_iter().for_each(|among| guesses.add(among));
            }
        }
        Ok(self)
    }

    /// Returns the tokens of the question and its longest option.
    fn add_question(&mut self, question: &Question, limits: &LengthLimits<'_>) -> Result<usize> {
        let (words, tokens) = self.measure(&question.text, limits)?;
        let mut longest = 0;
        self.question_words.add(words);
        for option in &question.options {
            let (words, tokens) = self.measure(&format!(" {option}"), limits)?;
            self.option_words.add(words);
            longest = longest.max(tokens);
        }
        self.options.add(question.options.len());
        question
            .label
            .into_iter()
            .for_each(|label| self.labels.add(label));
        question
            .tags
            .clone()
            .into_iter()
            .for_each(|tag| self.tags.add(tag));
        Ok(tokens + longest)
    }

    /// Words and tokens. As in the RACE-C paper's figures, a punctuation mark is a word, and case tells words apart.
    fn measure(&mut self, text: &str, limits: &LengthLimits<'_>) -> Result<(usize, usize)> {
        let mut count = 0;
        let mut add = |word: &str| {
            self.vocabulary.insert(words::hash(word));
            count += 1;
        };
        for piece in text.split_whitespace() {
            if piece.bytes().all(|byte| byte.is_ascii_alphabetic()) {
                add(piece)
            } else {
                piece.split_word_bounds().for_each(&mut add)
            }
        }
        Ok((
            count,
            limits
                .tokenizer
                .map_or(Ok(count), |tokenizer| (tokenizer.count)(text))?,
        ))
    }

    pub fn merged(mut self, other: &Self) -> Self {
        self.passage_sentences.merge(&other.passage_sentences);
        self.passage_words.merge(&other.passage_words);
        self.question_words.merge(&other.question_words);
        self.option_words.merge(&other.option_words);
        self.questions_per_passage
            .merge(&other.questions_per_passage);
        self.options.merge(&other.options);
        self.labels.merge(&other.labels);
        self.tags.merge(&other.tags);
        self.tokens.extend(&other.tokens);
        self.guesses
            .iter_mut()
            .zip(&other.guesses)
            .for_each(|(own, other)| own.merge(other));
        self.vocabulary.extend(&other.vocabulary);
        self
    }

    pub fn non_repetition_rate(&self, other: &Self) -> f64 {
        share(
            self.vocabulary.difference(&other.vocabulary).count(),
            self.vocabulary.len(),
        )
    }

    pub fn counts(&self, limits: &LengthLimits<'_>) -> Counts {
        let questions = self.options.count();
        let labelled = self.labels.count();
        let most_options = self
            .options
            .0
            .keys()
            .last()
            .filter(|_| labelled > 0)
            .map_or(0, |&most| most);
        let labels: Vec<_> = (0..most_options)
            .map(|label| share(self.labels.0.get(&label).map_or(0, |&n| n), labelled))
            .collect();
        let mut tags = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((tag, value), &count) in &self.tags.0 {
            tags.entry(tag.clone())
                .or_default()
                .insert(value.clone(), share(count, questions));
        }
        let [chance, longest_option, word_overlap] = self.guesses.each_ref().map(|guesses| {
            guesses
                .0
                .iter()
                .fold(0.0, |sum, (&among, &count)| sum + share(count, among))
                / labelled as f64
        });
        let commonest_label = labels.iter().copied().fold(0.0, f64::max);
        Counts {
            passages: self.passage_words.count(),
            questions,
            labelled,
            options: self.options.0.clone(),
            passage_sentences: self.passage_sentences.extent(),
            passage_words: self.passage_words.extent(),
            question_words: self.question_words.extent(),
            option_words: self.option_words.extent(),
            questions_per_passage: self.questions_per_passage.extent(),
            words: self.passage_words.sum() + self.question_words.sum() + self.option_words.sum(),
            vocabulary: self.vocabulary.len(),
            labels,
            tags,
            shortcuts: (labelled > 0).then_some(Shortcuts {
                chance,
                commonest_label,
                longest_option,
                word_overlap,
            }),
            cuts: limits
                .max_lengths
                .iter()
                .map(|&max_length| self.cut(max_length))
                .collect(),
        }
    }

    fn cut(&self, max_length: usize) -> Cut {
        let excess = || {
            self.tokens
                .iter()
                .map(|&(passage, rest)| (passage, (passage + rest).saturating_sub(max_length)))
        };
        Cut {
            max_length,
            questions: share(
                excess().filter(|&(_, excess)| excess > 0).count(),
                self.tokens.len(),
            ),
            passage_tokens: share(
                excess().map(|(passage, excess)| excess.min(passage)).sum(),
                excess().map(|(passage, _)| passage).sum(),
            ),
        }
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl<T: Ord + Clone> Histogram<T> {
    fn add(&mut self, value: T) {
        *self.0.entry(value).or_default() += 1;
    }

    fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(value, count)| *self.0.entry(value.clone()).or_default() += count);
    }

    fn count(&self) -> usize {
        self.0.values().sum()
    }
}

impl Histogram<usize> {
    fn sum(&self) -> usize {
        self.0.iter().map(|(value, count)| value * count).sum()
    }

    fn extent(&self) -> Option<Extent> {
        Some(Extent {
            min: *self.0.keys().next()?,
            mean: share(self.sum(), self.count()),
            max: *self.0.keys().last()?,
        })
    }
}
