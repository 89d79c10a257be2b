//! Which LibTorch a build gets, for the cards that a stand-in for `nvidia-smi` lists, and what a wrong build says.

use std::path::Path;
use std::process::Command;

use crate::lab::{assert_mentions, expect};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn beside_cards(mut command: Command, driver: &str, capabilities: &str) -> Command {
    command
        .env(
            "PATH",
            format!(
                "{ROOT}/tests/gpu-simulator:{}",
                std::env::var("PATH").unwrap()
            ),
        )
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env(
            "SIM_GPUS",
            capabilities.split_terminator(',').count().to_string(),
        )
        .env("SIM_DRIVER", driver)
        .env("SIM_ARCH", capabilities);
    command
}

#[test]
fn libtorch_is_chosen_for_the_driver_and_the_cards() {
    let which = |flags: &[&str], driver, capabilities, status| {
        let script = Command::new(Path::new(ROOT).join("scripts/libtorch"));
        let (stdout, stderr) = expect(
            beside_cards(script, driver, capabilities)
                .args(flags)
                .arg("--which"),
            status,
        );
        stdout + &stderr
    };
    for (driver, capabilities, choice) in [
        ("580", "90", "cuda=13\n"),
        ("590", "120,75", "cuda=13\n"),
        ("535", "90", "cuda=12\n"),
        ("580", "90,70", "cuda=12\n"),
        ("580", "61,86", "cuda=13\n"),
        ("580", "", "cpu\n"),
    ] {
        assert_eq!(
            which(&[], driver, capabilities, 0),
            choice,
            "{driver}, {capabilities}"
        );
    }
    assert_eq!(
        [
            which(&["--cuda"], "580", "", 0),
            which(&["--cpu"], "470", "60", 0)
        ],
        ["cuda=13\n", "cpu\n"]
    );
    assert_mentions(
        &which(&[], "470", "75", 1),
        &["driver is 470", "525 or later"],
    );
    assert_mentions(
        &which(&[], "580", "60", 1),
        &["compute capability 6.0", "7.0 or later"],
    );
}

#[test]
#[cfg(not(feature = "libtorch"))]
fn a_flex_build_mentions_a_card_that_it_leaves_idle() {
    let lab = crate::lab::Lab::new();
    let said = |line| {
        expect(
            beside_cards(lab.command(line, &[]), "580", "90").env_remove("TRIPOS_DEVICE"),
            0,
        )
        .1
    };
    assert_mentions(
        &said("run spec.toml"),
        &["cannot use the GPU (Simulated sm_90)", "device: cpu (flex)"],
    );
    assert!(!said("run spec.toml --device cpu").contains("GPU"));
}

#[test]
fn an_install_whose_libtorch_would_be_deleted_stops_with_the_right_command() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("build-script");
    expect(
        Command::new("rustc")
            .current_dir(ROOT)
            .args(["--edition", "2024", "build.rs", "-o"])
            .arg(&script),
        0,
    );
    let with = |libraries| {
        expect(
            Command::new(&script).env("DEP_TCH_LIBTORCH_LIB", libraries),
            0,
        )
        .0
    };
    let downloaded =
        with("/tmp/cargo-installAb12/release/build/torch-sys-0f/out/libtorch/libtorch/lib");
    assert_mentions(
        &downloaded,
        &[
            "cargo::error=",
            "scripts/libtorch cargo install --locked --path .",
        ],
    );
    let named = with("/opt/libtorch/lib");
    assert!(!named.contains("cargo::error") && named.contains("-rpath,/opt/libtorch/lib"));
}
