//! The `tripos` command, with the built-in components.

fn main() -> std::process::ExitCode {
    tripos::cli::main(tripos::Registry::builtin())
}
