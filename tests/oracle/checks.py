"""What the tests against Transformers share."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
import torch

from reference import tripos

TOLERANCE = 1e-4
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
BINARY = Path(os.environ.get("TRIPOS_BINARY", "target/release/tripos"))
DATA = os.environ.get("TRIPOS_TEST_DATA")

on_both_back_ends = pytest.mark.parametrize("backend", ["flex", "libtorch"])
of_full_size = pytest.mark.skipif("TRIPOS_TEST_FULL_SIZE" not in os.environ, reason="downloads 2 GB, and takes minutes")


def assert_close(ours: torch.Tensor, theirs: torch.Tensor, what: str) -> None:
    assert ours.shape == theirs.shape, what
    difference = (ours - theirs).abs().max().item()
    print(f"{what}: {difference:.1e}")
    assert difference < TOLERANCE, what


def assert_same_logits(predictions: str, theirs: torch.Tensor) -> None:
    """Probabilities fix logits up to a constant for each question, so both sides are centred."""
    ours = torch.tensor([json.loads(line)["probabilities"] for line in predictions.splitlines()]).log()
    assert theirs.std(1).mean() > 10 * TOLERANCE, "the logits are too alike to tell anything"
    assert_close(ours - ours.mean(1, keepdim=True), theirs - theirs.mean(1, keepdim=True), "logits")


def run(spec: Path, *flags: str) -> list[Path]:
    """Each trial's folder."""
    printed = tripos(BINARY, "run", spec, "--device", "cpu", "--runs", spec.parent / "runs", "--json", *flags)
    return [Path(trial["dir"]) for trial in json.loads(printed)["trials"]]


def losses_of(trial: Path) -> torch.Tensor:
    metrics = map(json.loads, (trial / "metrics.jsonl").read_text().splitlines())
    return torch.tensor([line["loss"] for line in metrics if line["event"] == "step"])


def answers_of(trial: Path) -> str:
    return (trial / "predictions/test.jsonl").read_text()


def assert_same_gradients(ours: dict[str, torch.Tensor], model: Any) -> None:
    theirs = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    assert ours.keys() == theirs.keys()
    largest = max(gradient.abs().max().item() for gradient in theirs.values())
    assert largest > 30 * TOLERANCE
    flat = (torch.cat([side[name].flatten() for name in theirs]) / max(largest, 1) for side in (ours, theirs))
    assert_close(*flat, "gradients")
