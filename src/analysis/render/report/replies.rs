//! What the browser of errors shows of an arm's replies to one question.

use serde::Serialize;

use crate::Prediction;
use crate::base::terminal::shortened;
use crate::data::Question;

/// Thousands of replies go into one page. The predictions have them whole.
const MAX_CHARS: usize = 800;

#[derive(Clone, Serialize)]
pub(super) struct Replies {
    /// Each seed's option. None where it gave no answer.
    choices: Vec<Option<usize>>,
    /// The mean probability of each option. Empty where the arm only names its choice.
    percent: Vec<u8>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<ShownReply>,
}

#[derive(Clone, Serialize)]
struct ShownReply {
    text: String,
    cut: bool,
    /// The options in the order that the model saw, if they were shuffled. Its letters mean those places.
    order: Vec<usize>,
}

impl Replies {
    /// `rows` has one for each seed. The text is that of the first that is wrong, or else of the first.
    pub fn new(rows: &[&Prediction], question: &Question, label: usize) -> Self {
        let shown = rows.iter().min_by_key(|row| row.prediction == label);
        let reply = shown.and_then(|row| row.reply.as_deref()).map(|reply| {
            let thinking = reply
                .thinking
                .iter()
                .map(|thinking| format!("<think>{thinking}</think>\n"));
            let whole = thinking.collect::<String>() + &reply.text;
            ShownReply {
                text: shortened(&whole, MAX_CHARS).into_owned(),
                cut: reply.cut,
                order: question.order.clone(),
            }
        });
        let choice = |row: &&Prediction| row.is_answered().then_some(row.prediction);
        Self {
            choices: rows.iter().map(choice).collect(),
            percent: mean_percent(rows, question.options.len()),
            truncated: rows.iter().any(|row| row.truncated),
            reply,
        }
    }

    pub fn has_mistake(&self, label: usize) -> bool {
        self.choices.iter().any(|&choice| choice != Some(label))
    }
}

fn mean_percent(rows: &[&Prediction], options: usize) -> Vec<u8> {
    let seeds = rows.iter().map(|row| &row.probabilities);
    let seeds = Vec::from_iter(seeds.filter(|shares| shares.len() == options));
    let is_certain = |&share: &f32| share == 0.0 || share == 1.0;
    if seeds.iter().copied().flatten().all(is_certain) {
        return Vec::new();
    }
    let percent = |option: usize| {
        let sum: f32 = seeds.iter().map(|shares| shares[option]).sum();
        (100.0 * sum / seeds.len() as f32).round() as u8
    };
    (0..options).map(percent).collect()
}
