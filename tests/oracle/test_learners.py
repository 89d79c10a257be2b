"""The `transformers` learner and the PyTorch helper, through the binary that TRIPOS_BINARY names."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForMultipleChoice, AutoTokenizer, DebertaV2Config, DebertaV2ForMultipleChoice

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
BINARY = Path(os.environ.get("TRIPOS_BINARY", "target/release/tripos")).absolute()
ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "python"
SMALL_EXAM = "data.exam = { type = 'generated', train = 40, dev = 8, test = 8 }"


def command(folder: Path, line: str, python: str | Path = sys.executable) -> list[str]:
    (folder / "tripos.toml").write_text(f"device = 'cpu'\nthreads = 2\npython = '{python}'")
    return [str(BINARY), *line.split(), "--json"]


def tripos(folder: Path, line: str) -> Any:
    return json.loads(subprocess.run(command(folder, line), cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def run(folder: Path, spec: str, flags: str = "") -> list[dict[str, Any]]:
    (folder / "spec.toml").write_text(f"name = 'study'\nseeds = [1]\ncompare.confirm_seeds = []\n{spec}")
    return tripos(folder, f"run spec.toml {flags}")["trials"]


def lines(folder: Path, trial: dict[str, Any], name: str) -> list[Any]:
    return [json.loads(line) for line in (folder / trial["dir"] / name).read_text().splitlines()]


def losses(folder: Path, trial: dict[str, Any]) -> list[float]:
    return [line["loss"] for line in lines(folder, trial, "metrics.jsonl") if line["event"] == "step"]


def probabilities(rows: list[Any]) -> torch.Tensor:
    return torch.tensor([row["probabilities"] for row in rows])


@pytest.fixture
def deberta(tmp_path: Path) -> None:
    """As DeBERTa-v3 is published: relative positions alone, no head, and the weights in a pickle."""
    tokenizer = AutoTokenizer.from_pretrained(SMALL_BERT)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    positions = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
    config = DebertaV2Config(
        vocab_size=len(tokenizer), pooler_hidden_size=16, initializer_range=0.3, **sizes, **positions
    )
    torch.manual_seed(0)
    config.save_pretrained(tmp_path / "deberta")
    tokenizer.save_pretrained(tmp_path / "deberta")
    weights = DebertaV2ForMultipleChoice(config).state_dict()
    body = {name: weight for name, weight in weights.items() if name.startswith("deberta.")}
    torch.save(body, tmp_path / "deberta" / "pytorch_model.bin")


def test_transformers_and_native_give_the_same_losses_from_one_checkpoint(tmp_path: Path) -> None:
    torch.manual_seed(0)
    AutoModelForMultipleChoice.from_pretrained(SMALL_BERT).save_pretrained(tmp_path / "start")
    AutoTokenizer.from_pretrained(SMALL_BERT).save_pretrained(tmp_path / "start")
    native, theirs = run(
        tmp_path,
        """
        data.easy = { type = "generated", train = 30, dev = 8, test = 8 }
        data.hard = { type = "generated", level = 3, options = 3, train = 30, dev = 8, test = 8 }
        model = { pretrained = "start", dropout = 0, freeze_embeddings = true }
        input.max_length = 32
        train = { epochs = 1, batch_size = 3, learning_rate = 2e-4, weight_decay = 5, clip = 0.5 }
        curriculum = { type = "staged", stages = [{ sets = ["easy"] }, { sets = ["hard"] }] }
        variants = { native = {}, theirs.learner = "transformers" }
        """,
    )
    assert len(losses(tmp_path, theirs)) == 20
    assert losses(tmp_path, theirs) == pytest.approx(losses(tmp_path, native), abs=1e-4)
    ours, others = (lines(tmp_path, trial, "predictions/test.jsonl") for trial in (native, theirs))
    assert [row["truncated"] for row in ours] == [row["truncated"] for row in others]
    for our, other in zip(ours, others, strict=True):
        assert other["probabilities"] == pytest.approx(our["probabilities"], abs=1e-4)
    record = json.loads((tmp_path / theirs["dir"] / "trial.json").read_text())
    assert record["machine"]["versions"]["torch"] == torch.__version__


@pytest.mark.usefixtures("deberta")
def test_deberta_trains_in_a_sweep_with_and_without_lora_and_loads_again(tmp_path: Path) -> None:
    spec = f"""
        learner = "transformers"
        {SMALL_EXAM}
        model = {{ pretrained = "deberta", dropout = 0 }}
        train = {{ epochs = 12, batch_size = 20, learning_rate = 1e-2, keep = "last" }}
        variants = {{ whole = {{}}, lora.sweep.axes."model.adapter.rank" = [2, 4] }}
    """
    whole, thin, lora = run(tmp_path, spec, "--jobs 2")
    for trial in (whole, thin, lora):
        curve = losses(tmp_path, trial)
        assert sum(curve[-2:]) < 0.9 * sum(curve[:2]), curve
    adapter = load_file(tmp_path / lora["dir"] / "model" / "adapter_model.safetensors")
    assert {tuple(weight.shape) for name, weight in adapter.items() if "lora_A" in name} == {(4, 16), (4, 32)}
    assert all("lora" in name or "classifier" in name or "pooler" in name for name in adapter)

    passages = [json.loads(line) for file in (tmp_path / "runs/questions").iterdir() for line in file.open()]
    rows = [
        {"passage": passage["text"], "question": asked["text"], "options": asked["options"]}
        for passage in passages
        for asked in passage["questions"]
        if passage["split"] == "test"
    ]
    (tmp_path / "again.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    subprocess.run([BINARY, "export", "study:whole", "exported"], cwd=tmp_path, check=True)
    for model, trial in (("exported", whole), (lora["dir"], lora)):
        printed = subprocess.check_output([BINARY, "predict", "--model", model, "again.jsonl"], cwd=tmp_path)
        again = probabilities([json.loads(line) for line in printed.splitlines()])
        assert torch.allclose(again, probabilities(lines(tmp_path, trial, "predictions/test.jsonl")), atol=1e-5)
    base = AutoModelForMultipleChoice.from_pretrained(tmp_path / "deberta")
    assert peft.PeftModel.from_pretrained(base, tmp_path / lora["dir"] / "model").peft_config["default"].r == 4


@pytest.mark.usefixtures("deberta")
def test_the_spec_for_deberta_runs_at_toy_size(tmp_path: Path) -> None:
    spec = f"""
        extends = "{ROOT / "experiments/gpu/race-deberta.toml"}"
        data.middle = {{ type = "generated", train = 8, dev = 4, test = 4 }}
        data.high = {{ type = "generated", level = 3, train = 8, dev = 4, test = 4 }}
        model.pretrained = "deberta"
    """
    (trial,) = run(tmp_path, spec)
    assert (trial["status"], trial["questions_seen"]) == ("done", 32)
    record = json.loads((tmp_path / trial["dir"] / "trial.json").read_text())
    assert "transformers" in record["machine"]["versions"]


def test_the_small_bert_learns_the_generated_exam_under_staged_and_self_paced(tmp_path: Path) -> None:
    spec = f"""
        learner = "transformers"
        data.easy = {{ type = "generated", train = 320, dev = 40, test = 100 }}
        data.more = {{ type = "generated", train = 320, dev = 40, test = 0 }}
        model = {{ pretrained = "{SMALL_BERT}", freeze_embeddings = true }}
        train = {{ epochs = 2, batch_size = 8, learning_rate = 5e-4 }}
        variants.staged.curriculum = {{ type = "staged", stages = [{{ sets = ["easy"] }}, {{ sets = ["more"] }}] }}
        variants.self_paced.curriculum = "self_paced"
    """
    assert [trial["test"]["accuracy"] > 0.7 for trial in run(tmp_path, spec, "--jobs 2")] == [True, True]


@pytest.mark.usefixtures("deberta")
def test_a_killed_trial_resumes_to_the_same_predictions(tmp_path: Path) -> None:
    spec = f"""
        learner = "transformers"
        {SMALL_EXAM}
        model.pretrained = "deberta"
        train = {{ epochs = 6, batch_size = 4, learning_rate = 1e-2, checkpoint_every = 13 }}
    """
    (straight,) = run(tmp_path, spec, "--runs straight")
    with subprocess.Popen(command(tmp_path, "run spec.toml"), cwd=tmp_path, stdout=subprocess.DEVNULL) as killed:
        while not list(tmp_path.glob("runs/trials/*/resume.safetensors")):
            assert killed.poll() is None
            time.sleep(0.005)
        killed.send_signal(signal.SIGKILL)
    (resumed,) = run(tmp_path, spec)
    assert "resuming after step" in (tmp_path / resumed["dir"] / "log").read_text()
    for name in ("metrics.jsonl", "predictions/dev.jsonl", "predictions/test.jsonl"):
        assert lines(tmp_path, resumed, name) == lines(tmp_path, straight, name)


@pytest.mark.skipif("TRIPOS_TEST_SLURM" not in os.environ, reason="needs scripts/slurm")
@pytest.mark.usefixtures("deberta")
def test_a_sweep_runs_on_slurm(tmp_path: Path) -> None:
    spec = f"""
        learner = "transformers"
        {SMALL_EXAM}
        model.pretrained = "deberta"
        sweep.axes."train.learning_rate" = [1e-3, 1e-2]
    """
    trials = run(tmp_path, spec, "--launcher slurm --threads 1")
    assert [(trial["status"], trial["trained"]) for trial in trials] == [("done", True)] * 2
    assert "Slurm job" in (tmp_path / trials[1]["dir"] / "log").read_text()


@pytest.mark.parametrize(
    ("renamed", "config", "fault"),
    [
        (("encoder.layer.1", "encoder.block.1"), {}, "and 15 more weights don't fit"),
        (("classifier", "score"), {}, "`classifier.bias` is missing"),
        (("pooler", "encoder.layer.0.adapter"), {}, "layer.0.adapter.dense.bias` is no part of the model"),
        (("", ""), {"num_hidden_layers": 1}, "is no part of the model"),
        (("", ""), {"type_vocab_size": 3}, "has the shape [2, 128], not [3, 128]"),
        (("", ""), {"position_embedding_type": "relative_key"}, "`relative_key` positions"),
    ],
)
def test_a_checkpoint_that_transformers_would_load_in_part_is_refused(
    tmp_path: Path, renamed: tuple[str, str], config: dict[str, Any], fault: str
) -> None:
    folder = tmp_path / "start"
    AutoModelForMultipleChoice.from_pretrained(SMALL_BERT).save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMALL_BERT).save_pretrained(folder)
    weights = {name.replace(*renamed): it.clone() for name, it in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    assert fault in refusal(tmp_path, "start")


def refusal(folder: Path, model: str, python: str = sys.executable) -> str:
    spec = f"name = 'a'\nlearner = 'transformers'\nmodel.pretrained = '{model}'\n{SMALL_EXAM}"
    (folder / "spec.toml").write_text(spec)
    checked = subprocess.run(command(folder, "check spec.toml", python), cwd=folder, capture_output=True, text=True)
    assert checked.returncode == 2, checked.stderr
    return checked.stderr


def test_check_names_a_missing_or_old_package_as_the_wheel_does(tmp_path: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["transformers"]
    install = f"{tmp_path}/bare/bin/python -m pip install"
    assert f"{install} {shlex.join(extra[:3])}`" in refusal(tmp_path, "b", "bare/bin/python")

    (packages,) = tmp_path.glob("bare/lib/*/site-packages")
    for name, version in (("torch", "2.11.0+cpu"), ("transformers", "4.55.4"), ("huggingface_hub", "0.36.0")):
        (packages / f"{name}.py").touch()
        (packages / f"{name}-{version}.dist-info").mkdir()
        (packages / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    assert f"{install} {shlex.join(extra[1:3])}`" in refusal(tmp_path, "b", "bare/bin/python")


def test_the_example_learns_its_exam(tmp_path: Path) -> None:
    trials = tripos(tmp_path, f"run {EXAMPLE / 'learners.toml'} --set seeds=[1] --set train.epochs=2")["trials"]
    assert [trial["arm"] for trial in trials] == ["bert", "bag_of_words"]
    assert trials[1]["test"]["accuracy"] > 0.9
