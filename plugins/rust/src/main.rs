//! The `tripos` command, with two more components.

mod attentive;
mod leitner;

fn main() -> std::process::ExitCode {
    let mut registry = tripos::Registry::builtin();
    registry.add_head::<attentive::Attentive>("attentive").add_curriculum::<leitner::Leitner>("leitner");
    tripos::cli::main(registry)
}
