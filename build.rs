//! With the `libtorch` feature, compiles the C++ shim and records where LibTorch lies.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let Ok(libraries) = std::env::var("DEP_TCH_LIBTORCH_LIB") else {
        return;
    };
    // Where no LibTorch is named, torch-sys downloads one for the CPU into the build's own folder.
    let is_within = |start: &str| {
        Path::new(&libraries)
            .iter()
            .any(|part| part.to_string_lossy().starts_with(start))
    };
    if is_within("torch-sys-") && is_within("cargo-install") {
        println!(
            "cargo::error=LIBTORCH is not set, so the binary would need a LibTorch that `cargo install` deletes."
        );
        println!(
            "cargo::error=Clone the repository and run `scripts/libtorch cargo install --locked --path . --features libtorch`."
        );
        return;
    } else if is_within("torch-sys-") {
        println!(
            "cargo::warning=LIBTORCH is not set, so the binary needs a LibTorch that `cargo clean` deletes."
        );
        println!(
            "cargo::warning=For a GPU, build with `scripts/libtorch cargo build --release --features libtorch`."
        );
    }
    #[cfg(feature = "libtorch")]
    compile_shim(Path::new(&libraries));
    // So that the binary runs later without `scripts/libtorch`.
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
}

#[cfg(feature = "libtorch")]
fn compile_shim(libraries: &Path) {
    const SHIM: &str = "src/nn/kernels/torch/shim.cpp";
    println!("cargo::rerun-if-changed={SHIM}");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .warnings(false)
        .define("GLOG_USE_GLOG_EXPORT", None)
        .include(libraries.join("../include"))
        .file(SHIM)
        .compile("tripos_shim");
}
