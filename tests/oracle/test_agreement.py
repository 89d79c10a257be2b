"""Tripos against Transformers. TRIPOS_BINARY names a build with libtorch; TRIPOS_TEST_DATA adds the tests on RACE."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForMultipleChoice, AutoTokenizer

from checks import BINARY, DATA, SMALL_BERT, TOLERANCE, assert_close, assert_same_logits, on_both_back_ends
from reference import Encoder, Question, Trace, load_model, logits, read_race, tripos

FULL_SIZE = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "distilbert/distilbert-base-uncased"]


def write_spec(folder: Path, data: Path, encoder: str, max_length: int, batch_size: int = 3) -> Path:
    """Decay and clipping are strong, so that a fault in either would show within 20 steps."""
    spec = folder / "spec.toml"
    spec.write_text(f"""
        name = "oracle"
        seeds = [1]
        data.race = {{ type = "race", path = {json.dumps(str(data))} }}
        model = {{ pretrained = "{encoder}", dropout = 0 }}
        input.max_length = {max_length}
        train = {{ batch_size = {batch_size}, learning_rate = 5e-5, weight_decay = 5, clip = 0.5, precision = "f32" }}
        budget.questions = {20 * batch_size}
    """)
    return spec


@pytest.mark.parametrize("encoder", [SMALL_BERT, "google-bert/bert-base-cased", *FULL_SIZE[1:]])
def test_token_ids_are_the_same(tmp_path: Path, race: Path, encoder: str) -> None:
    data, split = (Path(DATA, "RACE/dev"), ["--set", "data.race.split=test"]) if DATA else (race, [])
    spec = write_spec(tmp_path, data, encoder, 380)
    flags = ["--set", "data.exam.type=generated", *split, "--set", "data.race.limit.test=600", "--split", "test"]
    shown = json.loads(tripos(BINARY, "data", "show", spec, *flags, "--count", "600", "--json"))["questions"]
    rows, reference = [row for row in shown if row["set"] == "race"], Encoder(encoder, 380)
    assert len(rows) == (600 if DATA else 6)
    for row in rows:
        question = Question(row["passage"], row["question"], row["options"], row["label"])
        for ours, theirs in zip(row["sequences"], reference.sequences(question), strict=True):
            assert ours["ids"] == theirs["input_ids"], row["id"]
            assert ours["types"] == theirs.get("token_type_ids", ours["types"]), row["id"]


@on_both_back_ends
@pytest.mark.parametrize("encoder", [SMALL_BERT, *FULL_SIZE])
def test_a_transformers_model_gives_the_same_logits(tmp_path: Path, race: Path, encoder: str, backend: str) -> None:
    torch.manual_seed(1)
    model = AutoModelForMultipleChoice.from_pretrained(encoder)
    torch.nn.init.normal_(model.classifier.weight, std=0.5)
    model.save_pretrained(tmp_path / "saved")
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path / "saved")
    flags = ["--max-length", "96", "--backend", backend, "--device", "cpu"]
    ours = tripos(BINARY, "predict", "--model", tmp_path / "saved", race / "test", *flags)
    assert_same_logits(ours, logits(model, [Encoder(encoder, 96).batch(read_race(race / "test"))]))
    shutil.rmtree(tmp_path / "saved")


@on_both_back_ends
@pytest.mark.parametrize("encoder", [SMALL_BERT, *FULL_SIZE[1:]])
def test_gradients_are_the_same(tmp_path: Path, race: Path, encoder: str, backend: str) -> None:
    spec = write_spec(tmp_path, race, encoder, *((380, 3) if encoder == SMALL_BERT else (64, 1)))
    tripos(BINARY, "trace", spec, "--backend", backend, "--device", "cpu", "--out", tmp_path / "trace")
    stored = load_file(tmp_path / "trace/gradients.safetensors")
    ours = {name.removeprefix("head."): gradient for name, gradient in stored.items()}
    trace = Trace(tmp_path / "trace")
    trace.model(**next(trace.batches())).loss.backward()
    theirs = {name: weight.grad for name, weight in trace.model.named_parameters()}
    assert ours.keys() == theirs.keys()
    assert max(gradient.abs().max() for gradient in theirs.values()) > 30 * TOLERANCE
    assert_close(*(torch.cat([side[name].flatten() for name in theirs]) for side in (ours, theirs)), "gradients")
    shutil.rmtree(tmp_path / "trace")


@on_both_back_ends
def test_twenty_steps_give_the_same_losses_and_the_export_scores_alike(
    tmp_path: Path, race: Path, backend: str
) -> None:
    flags = [write_spec(tmp_path, race, SMALL_BERT, 160), "--backend", backend, "--device", "cpu"]
    tripos(BINARY, "trace", *flags, "--out", tmp_path / "trace")
    trial = Path(json.loads(tripos(BINARY, "run", *flags, "--runs", tmp_path / "runs", "--json"))["trials"][0]["dir"])
    metrics = [json.loads(line) for line in (trial / "metrics.jsonl").read_text().splitlines()]
    ours, trace = [line["loss"] for line in metrics if line["event"] == "step"], Trace(tmp_path / "trace")
    assert len(ours) == 20
    assert_close(torch.tensor(ours), torch.stack(list(trace.train(trace.batches()))), "losses")

    predictions, questions = (trial / "predictions/test.jsonl").read_text(), read_race(race / "test")
    assert_same_logits(predictions, logits(trace.model, [trace.encoder.batch(questions)]))
    tripos(BINARY, "export", trial, tmp_path / "exported")
    batch = Encoder(tmp_path / "exported", 160).batch(questions)
    assert_same_logits(predictions, logits(load_model(tmp_path / "exported"), [batch]))
