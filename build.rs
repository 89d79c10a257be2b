//! With the `libtorch` feature, compiles the C++ shim and records where LibTorch lies.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "libtorch")]
    {
        const SHIM: &str = "src/nn/kernels/torch/shim.cpp";
        let libraries = std::env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys says where LibTorch is");
        println!("cargo::rerun-if-changed={SHIM}");
        cc::Build::new()
            .cpp(true)
            .std("c++17")
            .opt_level(1)
            .warnings(false)
            .define("GLOG_USE_GLOG_EXPORT", None)
            .include(std::path::Path::new(&libraries).join("../include"))
            .file(SHIM)
            .compile("tripos_shim");
        // So that the binary runs later without `scripts/libtorch`.
        println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    }
}
