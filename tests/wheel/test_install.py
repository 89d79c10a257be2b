"""What the wheel installs."""

import importlib.util
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import tripos


def test_wheel_holds_the_binary_and_two_typed_packages_and_nothing_else() -> None:
    files = [file for file in metadata.files("tripos") or [] if not file.parts[0].endswith(".dist-info")]
    others = {str(file) for file in files if file.suffix != ".py" and file.parts[0] != ".."}
    assert others == {"tripos/py.typed", "tripos_learner/py.typed"}
    assert {file.parts[0] for file in files} == {"..", "tripos", "tripos_learner"}
    assert Path(tripos.__file__).is_relative_to(sys.prefix)
    assert not any(map(importlib.util.find_spec, ["datasets", "torch"]))


def test_binary_is_found_without_the_path(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", os.devnull)
    assert tripos.binary() == Path(sys.prefix, "bin/tripos").resolve()
    assert subprocess.check_output([tripos.binary(), "--version"], text=True).split()[1] == metadata.version("tripos")


def test_missing_binary_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TRIPOS_BINARY", "elsewhere/tripos")
    with pytest.raises(FileNotFoundError, match="not at elsewhere/tripos"):
        tripos.load("any")


def test_native_model_trains_on_flex_from_a_spec_file(capsys: pytest.CaptureFixture[str]) -> None:
    Path("study.toml").write_text("""
        name = "native"
        seeds = [1]
        data.exam = { type = "generated", train = 8, dev = 4, test = 4 }
        model = { pretrained = "google/bert_uncased_L-2_H-128_A-2", freeze_embeddings = true }
    """)
    run = tripos.run("study.toml", set=["train.epochs=1", "train.batch_size=4"])
    assert run.trials[["status", "steps"]].to_dict("records") == [{"status": "done", "steps": 2}]
    assert len(run.predictions()) == 4
    assert "device: cpu (flex)" in capsys.readouterr().err
    with pytest.raises(tripos.TriposError, match=r"(?i)libtorch"):
        tripos.check("study.toml", backend="libtorch")
