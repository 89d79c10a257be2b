"""Language models against Transformers, PEFT and lm-evaluation-harness."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

import built
import prompted
from checks import (
    BINARY,
    answers_of,
    assert_close,
    assert_same_gradients,
    losses_of,
    of_full_size,
    on_both_back_ends,
    run,
)
from reference import Batch, Question, Trace, read_race, tripos

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HARNESS_TOLERANCE = 1e-3
EXAM = "data.exam = { type = 'generated', train = 60, dev = 4, test = 8 }"
RACE = "data.race = { type = 'race', path = 'race' }"


class PromptedTrace(Trace):
    def load(self) -> Any:
        folder = self.folder / "model"
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder, split_special_tokens=True)
        if (folder / "config.json").exists():
            return AutoModelForCausalLM.from_pretrained(folder)
        name = peft.PeftConfig.from_pretrained(folder).base_model_name_or_path
        base = AutoModelForCausalLM.from_pretrained(folder / name if name == "./base" else name)
        return peft.PeftModel.from_pretrained(base, folder, is_trainable=True)

    def batch(self, questions: Sequence[Question]) -> Batch:
        return prompted.rows_of(self.tokenizer, questions)

    def scores(self, model: Any, batch: Batch) -> torch.Tensor:
        return prompted.scores(model, batch)


def write_spec(folder: Path, model: str, more: str) -> Path:
    model = f"model.pretrained = '{model}'\nmodel.head.normalize = 'none'"
    (folder / "spec.toml").write_text(f"name = 'oracle'\nseeds = [1]\n{model}\n{more}")
    return folder / "spec.toml"


def assert_same_scores(trial: Path, theirs: torch.Tensor, tolerance: float) -> None:
    """Probabilities fix scores up to a constant for each question. Those that f32 cannot hold are left out."""
    rows = [json.loads(line)["probabilities"] for line in answers_of(trial).splitlines()]
    ours, theirs = torch.tensor(rows, dtype=torch.float64).log(), theirs.double().log_softmax(1)
    difference = (ours - theirs)[theirs > -80].abs().max().item()
    print(f"scores: {difference:.1e}")
    assert difference < tolerance
    assert theirs.std(1).mean() > 10 * tolerance


def questions_of(spec: Path) -> list[Question]:
    shown = json.loads(tripos(BINARY, "data", "show", spec, "--split", "test", "--count", "99", "--json"))["questions"]
    return [Question(row["passage"], row["question"], row["options"], row["label"]) for row in shown]


@on_both_back_ends
@pytest.mark.parametrize("family", [*built.LANGUAGE_MODELS, pytest.param(SMOL, marks=of_full_size)])
def test_scores_and_gradients_are_the_same_shared_or_not(tmp_path: Path, family: str, backend: str) -> None:
    if family != SMOL:
        built.language_model(family, tmp_path / "model")
    spec = write_spec(tmp_path, SMOL if family == SMOL else "model", f"{EXAM}\ntrain.batch_size = 3")
    for share in ("true", "false"):
        flags = ["--backend", backend, "--set", f"input.layout={{ type = 'prompt', share = {share} }}"]
        tripos(BINARY, "trace", spec, *flags, "--device", "cpu", "--out", tmp_path / share)
        if share == "true":
            trace = PromptedTrace(tmp_path / share)
            prompted.loss(trace.model, next(trace.batches())).backward()
            theirs = prompted.scores(trace.model, trace.batch(questions_of(spec))).detach()
        assert_same_gradients(load_file(tmp_path / share / "gradients.safetensors"), trace.model)
        assert_same_scores(run(spec, *flags, "--set", "train.epochs=0")[0], theirs, 1e-4)


@on_both_back_ends
def test_from_one_adapter_twenty_steps_give_the_losses_of_peft(tmp_path: Path, backend: str) -> None:
    built.language_model("qwen3", tmp_path / "model")
    config = peft.LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", init_lora_weights=False)
    adapted = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "model"), config)
    adapted.save_pretrained(tmp_path / "adapter")
    train = "train = { epochs = 1, batch_size = 3, learning_rate = 1e-3, weight_decay = 5 }"
    spec = write_spec(tmp_path, "adapter", f"{EXAM}\nmodel.adapter = {{ rank = 4, alpha = 12 }}\n{train}")
    tripos(BINARY, "trace", spec, "--device", "cpu", "--out", tmp_path / "trace")
    trace, (trial,) = PromptedTrace(tmp_path / "trace"), run(spec, "--backend", backend)
    trace.model = adapted
    assert len(losses_of(trial)) == 20
    assert_close(losses_of(trial), torch.stack(list(trace.train(trace.batches()))), "losses")

    assert not list((trial / "model").glob("model*"))
    for name, flags in (("exported", []), ("merged", ["--merge"])):
        tripos(BINARY, "export", trial, tmp_path / name / "model", *flags)
        trace.folder = tmp_path / name
        assert_same_scores(trial, prompted.scores(trace.load(), trace.batch(questions_of(spec))).detach(), 1e-4)


@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings=True`")
@pytest.mark.parametrize(
    ("saved", "keeps_tie"),
    [(["embed_tokens"], False), (["lm_head"], False), (["embed_tokens", "lm_head"], False), (["embed_tokens"], True)],
)
def test_an_adapter_that_saves_a_tied_matrix_scores_as_in_peft(
    tmp_path: Path, saved: list[str], keeps_tie: bool
) -> None:
    built.language_model("llama", tmp_path / "model")
    config = peft.LoraConfig(r=2, target_modules="all-linear", modules_to_save=saved, ensure_weight_tying=keeps_tie)
    adapted = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "model"), config)
    for weight in adapted.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.2)
    adapted.save_pretrained(tmp_path / "adapter")
    spec = write_spec(tmp_path, "adapter", EXAM)
    tokenizer = PreTrainedTokenizerFast.from_pretrained(tmp_path / "model")

    def scores(model: Any) -> torch.Tensor:
        return prompted.scores(model.eval(), prompted.rows_of(tokenizer, questions_of(spec))).detach()

    def with_adapter(folder: Path) -> Any:
        return peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tmp_path / "model"), folder)

    assert_same_scores(run(spec, "--set", "train.epochs=0")[0], scores(with_adapter(tmp_path / "adapter")), 1e-4)
    (trained,) = run(spec, "--set", "train.epochs=1", "--set", "model.adapter={ rank = 2, alpha = 8 }")
    tripos(BINARY, "export", trained, tmp_path / "exported")
    assert_same_scores(trained, scores(with_adapter(tmp_path / "exported")), 1e-4)
    tripos(BINARY, "export", trained, tmp_path / "merged", "--merge")
    assert_same_scores(trained, scores(AutoModelForCausalLM.from_pretrained(tmp_path / "merged")), 1e-4)


@pytest.mark.parametrize("shots", [0, 2])
@pytest.mark.parametrize("style", ["cloze", "letter"])
@pytest.mark.parametrize("family", ["llama", pytest.param(SMOL, marks=of_full_size)])
def test_the_harness_gives_the_same_log_probabilities_and_accuracies(
    tmp_path: Path, race: Path, family: str, style: str, shots: int
) -> None:
    folder = SMOL if family == SMOL else str(tmp_path / "model")
    if family != SMOL:
        built.language_model(family, Path(folder))
    # The harness takes a passage's special tokens as such.
    for file in race.glob("*/*.txt"):
        file.write_text(file.read_text().replace("<s>", ""))
    layout = f"input.layout = {{ type = 'prompt', style = '{style}', shots = {shots} }}"
    variants = "".join(
        f"variants.{name}.model.head = {{ type = 'likelihood', normalize = '{name}' }}\n" for name in prompted.METRICS
    )
    data = f"{RACE[:-2]}, limit = {{ dev = 1, test = {2 if shots else 6} }} }}"
    spec = write_spec(tmp_path, folder, f"{data}\ntrain.epochs = 0\n{layout}\n{variants}")
    trials, questions = run(spec), questions_of(spec)
    examples = json.loads((trials[0] / "trial.json").read_text())["settings"]["input"]["layout"]["examples"]
    solved = [Question(**example) for example in examples]
    assert len(solved) == shots
    assert all(shot in read_race(race / "train") for shot in solved)

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    lm = prompted.harness(model, AutoTokenizer.from_pretrained(folder))
    metrics, (log_probs, without_context) = prompted.evaluate(lm, questions, style, solved)
    lengths = torch.tensor([[len(choice) for choice in prompted.choices_of(one, style)] for one in questions])
    expected = [log_probs, log_probs / lengths, log_probs - without_context]
    for trial, metric, theirs in zip(trials, prompted.METRICS.values(), expected, strict=True):
        assert_same_scores(trial, theirs, HARNESS_TOLERANCE)
        rows = [json.loads(line) for line in answers_of(trial).splitlines()]
        right = sum(row["prediction"] == row["label"] for row in rows)
        assert right / len(rows) == pytest.approx(metrics[f"{metric},none"])
