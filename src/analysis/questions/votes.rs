//! How a panel of models votes on one question, and how far that disputes its key.

use std::cmp::Ordering;

use crate::data::option_letter;
use crate::data::prediction::NO_ANSWER;

/// By option, sums over the voters. A voter's seeds share its one vote.
#[derive(Clone, Default)]
pub(crate) struct Votes {
    voters: usize,
    choices: Vec<f64>,
    probabilities: Vec<f64>,
    /// Whether some answer came without probabilities.
    has_bare_answer: bool,
}

/// The panel's view of one option as the key.
#[derive(Clone, Copy)]
pub(crate) struct Dispute {
    /// The support for the likeliest other option less that for the key, from -1 to 1.
    pub margin: f64,
    /// The same in the other measure: votes, or probabilities.
    tie_break: f64,
    /// That other option, or the key if it has as much support.
    pub favoured: usize,
}

impl Votes {
    /// Each of the voter's seeds is its choice and its probabilities.
    pub fn add<'a>(&mut self, seeds: impl ExactSizeIterator<Item = (usize, &'a [f32])>) {
        let share = 1.0 / seeds.len() as f64;
        self.voters += 1;
        for (choice, probabilities) in seeds.filter(|&(choice, _)| choice != NO_ANSWER) {
            add_to(&mut self.choices, choice, share);
            self.has_bare_answer |= probabilities.is_empty();
            for (option, &probability) in probabilities.iter().enumerate() {
                add_to(
                    &mut self.probabilities,
                    option,
                    share * f64::from(probability),
                );
            }
        }
    }

    pub fn has_probabilities(&self) -> bool {
        !self.has_bare_answer && !self.probabilities.is_empty()
    }

    /// The share of the panel that chooses this option.
    pub fn share_choosing(&self, option: usize) -> f64 {
        self.share(&self.choices, option)
    }

    /// Its mean probability, where all give one, and else the share that chooses it.
    pub fn support(&self, option: usize) -> f64 {
        self.share(self.measures()[0], option)
    }

    pub fn dispute(&self, key: usize) -> Dispute {
        let [main, other] = self.measures();
        let leads = |option| {
            [main, other].map(|sums| rounded(self.share(sums, option) - self.share(sums, key)))
        };
        let rivals = (0..main.len().max(2)).filter(|&option| option != key);
        let rival = rivals
            .rev()
            .max_by(|&a, &b| leads(a).partial_cmp(&leads(b)).unwrap_or(Ordering::Equal))
            .expect("there are two options");
        let [margin, tie_break] = leads(rival);
        Dispute {
            margin,
            tie_break,
            favoured: if margin > 0.0 { rival } else { key },
        }
    }

    /// `12 of 14 models choose C, and 1 the key, A`.
    pub fn describe(&self, key: usize, favoured: usize) -> String {
        let count = |option: usize| match (10.0 * self.choices.get(option).unwrap_or(&0.0)).round()
            / 10.0
        {
            0.0 => "none".to_owned(),
            votes => votes.to_string(),
        };
        let [key_letter, letter] = [key, favoured].map(option_letter);
        let mut words = match self.voters {
            1 => format!("the one model favours {letter} over the key, {key_letter}"),
            voters => format!(
                "{} of {voters} models choose {letter}, and {} the key, {key_letter}",
                count(favoured),
                count(key)
            ),
        };
        if self.has_probabilities() {
            let [theirs, keys] = [favoured, key].map(|option| 100.0 * self.support(option));
            words += &format!(" (mean probability {theirs:.0}% against {keys:.0}%)");
        }
        words
    }

    fn measures(&self) -> [&[f64]; 2] {
        if self.has_probabilities() {
            [&self.probabilities, &self.choices]
        } else {
            [&self.choices, &self.probabilities]
        }
    }

    fn share(&self, sums: &[f64], option: usize) -> f64 {
        sums.get(option).map_or(0.0, |sum| sum / self.voters as f64)
    }
}

impl Dispute {
    pub fn is_disputed(&self) -> bool {
        self.margin > 0.0
    }

    pub fn most_suspect_first(&self, other: &Self) -> Ordering {
        let by_margin = other.margin.total_cmp(&self.margin);
        by_margin.then(other.tie_break.total_cmp(&self.tie_break))
    }
}

fn add_to(sums: &mut Vec<f64>, option: usize, amount: f64) {
    if sums.len() <= option {
        sums.resize(option + 1, 0.0);
    }
    sums[option] += amount;
}

/// Three seeds' thirds must tie with one whole vote.
fn rounded(share: f64) -> f64 {
    (share * 1e9).round() / 1e9 + 0.0
}
