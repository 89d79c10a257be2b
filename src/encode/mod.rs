//! Text -> ragged batches of plain integers.

mod batch;
mod encoding;
mod layout;
mod paired;
mod prefix_tree;
mod prompt;
mod saved_chat;
mod sentencepiece;
mod settings;
mod shared_passage;
mod shots;
mod single_pass;
mod tokenizer;
mod tokenizer_config;
mod word_piece;

pub(crate) use batch::{Batch, Segment, first_copies, spans};
pub use batch::{Cut, Input, Part, Ranges};
pub(crate) use encoding::Encoding;
pub(crate) use layout::Omitted;
pub use layout::{Context, Layout, Question, Tokens};
pub(crate) use prompt::{PROMPT, Prompt, Wording};
pub(crate) use saved_chat::SavedChat;
pub(crate) use settings::InputSettings;
pub use shots::{Shot, ShotPool};
pub use tokenizer::Frame;
pub(crate) use tokenizer::Tokenizer;

crate::component::kind!(
    /// Adds a `type` for `input.layout`.
    add_layout: Layout as Layout, "layout"
);

pub(crate) fn register(registry: &mut crate::Registry) {
    registry
        .add_layout::<paired::Paired>("paired")
        .add_layout::<single_pass::SinglePass>("single_pass")
        .add_layout::<shared_passage::SharedPassage>("shared_passage")
        .add_layout::<Prompt>(PROMPT);
}
