//! The `tripos` command, with more components.

mod attentive;
mod channel;
mod leitner;
mod longest;

fn main() -> std::process::ExitCode {
    let mut registry = tripos::Registry::builtin();
    registry
        .add_head::<attentive::Attentive>("attentive")
        .add_curriculum::<leitner::Leitner>("leitner");
    registry
        .add_layout::<channel::AnswerFirst>("answer_first")
        .add_head::<channel::Channel>("channel");
    registry.add_learner::<longest::Longest>("longest");
    tripos::cli::main(registry)
}
