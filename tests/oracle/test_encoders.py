"""ELECTRA, XLM-RoBERTa and ModernBERT, adapters and isolated options against Transformers and PEFT."""

import json
import sys
from pathlib import Path
from typing import Any

import peft
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForMultipleChoice

import built
from checks import (
    BINARY,
    answers_of,
    assert_close,
    assert_same_gradients,
    assert_same_logits,
    losses_of,
    of_full_size,
    on_both_back_ends,
    run,
)
from reference import Encoder, Trace, load_model, logits, read_race, tripos

LENGTH = 72
REAL = [
    pytest.param(name, marks=of_full_size) for name in ("answerdotai/ModernBERT-base", "FacebookAI/xlm-roberta-base")
]


def write_spec(race: Path, model: str | Path, more: str = "", steps: int = 20, batch_size: int = 3) -> Path:
    spec = race.parent / "spec.toml"
    spec.write_text(f"""
        name = "oracle"
        seeds = [1]
        data.race = {{ type = "race", path = "race" }}
        model.pretrained = "{model}"
        model.dropout = 0
        input.max_length = {LENGTH}
        train.batch_size = {batch_size}
        train.keep = "last"
        budget.questions = {steps * batch_size}
        {more}
    """)
    return spec


def logits_of(model: Any, tokenizer: Path, race: Path) -> torch.Tensor:
    return logits(model, [Encoder(tokenizer, LENGTH).batch(read_race(race / "test"))])


@on_both_back_ends
@pytest.mark.parametrize("family", [*built.ENCODERS, *REAL])
def test_logits_and_gradients_are_the_same(tmp_path: Path, race: Path, family: str, backend: str) -> None:
    is_built, flags = family in built.ENCODERS, ["--backend", backend, "--device", "cpu"]
    if is_built:
        built.encoder(family, tmp_path / "model")
    spec = write_spec(race, "model" if is_built else family, batch_size=3 if is_built else 1)
    tripos(BINARY, "trace", spec, *flags, "--out", tmp_path / "trace")
    trace, exported = Trace(tmp_path / "trace"), tmp_path / "trace/model"
    trace.model(**next(trace.batches())).loss.backward()
    ours = load_file(tmp_path / "trace/gradients.safetensors")
    renamed = {name.replace("head.classifier", "classifier").replace("model.head", "head"): ours[name] for name in ours}
    assert_same_gradients(renamed, trace.model)
    # A new head is too quiet to tell options apart.
    torch.nn.init.normal_(trace.model.classifier.weight, std=0.5)
    trace.model.save_pretrained(exported)
    predicted = tripos(BINARY, "predict", "--model", exported, race / "test", "--max-length", str(LENGTH), *flags)
    assert_same_logits(predicted, logits_of(trace.model, exported, race))


def test_a_published_recipe_gives_the_same_losses_in_every_learner(tmp_path: Path, race: Path) -> None:
    built.encoder("modernbert", tmp_path / "model")
    recipe = "train.label_smoothing = 0.3\ntrain.layer_decay = 0.5\ntrain.betas = [0.5, 0.8]\ntrain.epsilon = 1e-3"
    spec = write_spec(race, "model", f"train.learning_rate = 3e-3\n{recipe}")
    tripos(BINARY, "trace", spec, "--device", "cpu", "--out", tmp_path / "trace")
    trace = Trace(tmp_path / "trace")
    theirs = torch.stack(list(trace.train(trace.batches())))
    for learner in ("native", "transformers"):
        (trial,) = run(spec, "--set", f"learner={learner}", "--python", sys.executable)
        assert_close(losses_of(trial), theirs, learner)


@pytest.mark.parametrize("family", ["electra", "modernbert"])
def test_an_adapter_exports_for_peft_or_merged(tmp_path: Path, race: Path, family: str) -> None:
    model = built.encoder(family, tmp_path / "model")
    before = logits_of(model, tmp_path / "model", race)
    (trial,) = run(write_spec(race, "model", "model.adapter.rank = 2\ntrain.learning_rate = 1e-2", steps=5))
    tripos(BINARY, "export", trial, tmp_path / "adapter")
    tripos(BINARY, "export", trial, tmp_path / "merged", "--merge")
    for loaded in (peft.PeftModel.from_pretrained(model, tmp_path / "adapter"), load_model(tmp_path / "merged")):
        assert_same_logits(answers_of(trial), after := logits_of(loaded, tmp_path / "adapter", race))
    assert (after - before).abs().max() > 0.01


@pytest.mark.parametrize("family", ["electra", "modernbert with biases"])
def test_isolated_options_score_as_under_a_mask(tmp_path: Path, race: Path, family: str) -> None:
    model = built.encoder(family, tmp_path / "model")
    spec = write_spec(race, "model", "input.layout = { type = 'single_pass', isolated = true }\ntrain.epochs = 0")
    shown = json.loads(tripos(BINARY, "data", "show", spec, "--split", "test", "--count", "99", "--json"))["questions"]
    theirs = [isolated_logits(model, question["sequences"][0]) for question in shown]
    assert_same_logits(answers_of(run(spec)[0]), torch.stack(theirs))


@pytest.mark.parametrize("family", ["electra", "modernbert with biases"])
def test_a_shared_passage_scores_as_under_a_mask(tmp_path: Path, race: Path, family: str) -> None:
    """Transformers is given each question alone, and Tripos answers a passage's questions together."""
    model = built.encoder(family, tmp_path / "model")
    spec = write_spec(race, "model", "input.layout = 'shared_passage'\ntrain.epochs = 0")
    shown = json.loads(tripos(BINARY, "data", "show", spec, "--split", "test", "--count", "99", "--json"))["questions"]
    theirs = [shared_logits(model, question["sequences"][0]) for question in shown]
    assert_same_logits(answers_of(run(spec)[0]), torch.stack(theirs))


def shared_logits(model: Any, sequence: dict[str, list[int]]) -> torch.Tensor:
    is_separator = (torch.tensor(sequence["ids"]) == 102).long()
    # 0 for the passage, 1 for the question, and then the options.
    parts = is_separator.cumsum(0) - is_separator
    positions = torch.arange(len(parts))
    options = [parts == option for option in parts[parts > 1].unique()]
    for option in options:
        positions[option] = (parts < 2).sum() + torch.arange(option.sum())
    queries = parts[:, None]
    sees = (parts == 0) | (queries == parts) | (queries == 1) | ((queries > 1) & (parts == 1))
    return logits_under(model, sequence, sees, positions, options)


def isolated_logits(model: Any, sequence: dict[str, list[int]]) -> torch.Tensor:
    ids = torch.tensor(sequence["ids"])
    # 0 for the passage and question, then each option's number, and the closing separator's.
    parts = ((ids == 102).cumsum(0) - 1).clamp_min(0)
    is_option = (parts > 0) & (parts < parts[-1])
    positions = torch.arange(len(ids))
    for option in parts[is_option].unique():
        positions[parts == option] = (parts == 0).sum() + torch.arange((parts == option).sum())
    positions[-1] = positions[:-1].max() + 1
    sees = ~is_option[:, None] | (parts == 0) | (parts[:, None] == parts)
    return logits_under(model, sequence, sees, positions, [parts == option for option in parts[is_option].unique()])


@torch.no_grad()
def logits_under(
    model: Any, sequence: dict[str, list[int]], sees: torch.Tensor, positions: torch.Tensor, options: list[torch.Tensor]
) -> torch.Tensor:
    ids = torch.tensor(sequence["ids"])
    if model.config.model_type == "modernbert":
        is_near = (positions[:, None] - positions).abs() <= model.config.local_attention // 2
        masks = {"full_attention": sees[None, None], "sliding_attention": (sees & is_near)[None, None]}
        states, pool = model.model(ids[None], masks, positions[None])[0][0], model.head
    else:
        inputs = {"token_type_ids": torch.tensor([sequence["types"]]), "position_ids": positions[None]}
        states, pool = model.electra(ids[None], sees[None, None], **inputs)[0][0], model.sequence_summary
    summaries = torch.stack([states[option].mean(0) for option in options])
    return model.classifier(pool(summaries[:, None])).flatten()


@pytest.mark.parametrize("form", ["shards", "pickle", "old pickle in bf16"])
def test_every_published_form_of_the_weights_scores_alike(tmp_path: Path, race: Path, form: str) -> None:
    folder = tmp_path / "model"
    model = built.encoder("electra", folder).to(torch.bfloat16 if "bf16" in form else torch.float32)
    (folder / "model.safetensors").unlink()
    if form == "shards":
        model.save_pretrained(folder, max_shard_size="40KB")
        assert len(list(folder.glob("model-*.safetensors"))) > 2
    else:
        # A view of another tensor's storage is saved as such.
        weights = {name: weight.t().contiguous().t() for name, weight in model.state_dict().items()}
        torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=form == "pickle")
    predicted = tripos(BINARY, "predict", "--model", folder, race / "test", "--max-length", str(LENGTH))
    assert_same_logits(predicted, logits_of(AutoModelForMultipleChoice.from_pretrained(folder).float(), folder, race))
