"""The `served` learner against a real server, and against the native learner on the same model."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import torch

from checks import BINARY, answers_of, run
from llama_server import serving, write_gguf

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCE = 0.02
CONTEXT = 1024
STUDY = """
name = "served"
data.race = {{ type = "race", path = "race", limit = {{ dev = 1, test = 7 }}, shuffle_options = false }}
input.layout = {{ type = "prompt", style = "letter", chat = true }}
seeds = [1]
variants.native = {{ model.pretrained = "{model}", train.epochs = 0 }}
variants.served.learner = {{ type = "served", url = "{url}", model = "smollm2" }}
variants.native_text = {{ from = "native", input.layout.chat = false }}
variants.served_text = {{ from = "served", input.layout.chat = false }}
variants.generated = {{ from = "served", learner = {{ answer = "generate", max_tokens = 12 }} }}
"""


@pytest.fixture
def url(tmp_path: Path) -> Iterator[str]:
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server is not on the PATH")
    model = tmp_path / "model.gguf"
    write_gguf(SMOL, model)
    with serving(program, model, "smollm2", CONTEXT) as url:
        yield url
    model.unlink()


def rows_of(trial: Path) -> list[Any]:
    return [json.loads(line) for line in answers_of(trial).splitlines()]


@pytest.mark.usefixtures("race")
def test_a_study_against_llama_cpp_agrees_with_the_native_learner(tmp_path: Path, url: str) -> None:
    spec = tmp_path / "spec.toml"
    spec.write_text(STUDY.format(model=SMOL, url=url))
    native, served, native_text, served_text, generated = run(spec)
    for pair in ((native, served), (native_text, served_text)):
        ours, theirs = (torch.tensor([row["probabilities"] for row in rows_of(trial)]) for trial in pair)
        difference = (ours - theirs).abs().max().item()
        print(f"probabilities: {difference:.4f}")
        assert difference < TOLERANCE
        assert ours.std(1).mean() > 2 * TOLERANCE

    usage = json.loads((served / "trial.json").read_text())["usage"]
    assert (usage["model"], usage["completion_tokens"]) == ("smollm2", usage["replies"])
    # Greedy writing starts with the likeliest token.
    for scored, written in zip(rows_of(served), rows_of(generated), strict=True):
        assert written["reply"]["text"].startswith(scored["reply"]["text"])
    assert any(row["prediction"] is not None for row in rows_of(generated))

    (tmp_path / "long.csv").write_text(f"passage,question,A,B\n{'word ' * CONTEXT},What?,pen,hat")
    command = [BINARY, "predict", "--model", served, tmp_path / "long.csv"]
    refusal = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (refusal.stdout, refusal.returncode) == ("", 1)
    assert "a longer context" in refusal.stderr
