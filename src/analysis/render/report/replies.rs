//! What the browser of errors shows of an arm's replies to one question.

use serde::Serialize;

use crate::Prediction;
use crate::base::terminal::shortened;
use crate::data::Question;
use crate::data::prediction::is_zero;

/// Thousands of replies go into one page. The predictions have them whole.
const MAX_CHARS: usize = 800;

#[derive(Clone, Serialize)]
pub(super) struct Replies {
    /// Of the seeds.
    #[serde(skip_serializing_if = "is_zero")]
    unanswered: usize,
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
    /// It shows the first seed's that is wrong, or else the first seed's.
    pub fn new<'a>(
        rows: impl Iterator<Item = &'a Prediction> + Clone,
        question: &Question,
    ) -> Self {
        let shown = rows
            .clone()
            .min_by_key(|row| Some(row.prediction) == row.label);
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
        Self {
            unanswered: rows.filter(|row| !row.is_answered()).count(),
            reply,
        }
    }
}
