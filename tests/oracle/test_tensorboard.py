"""The events of `run --tensorboard`, as the real TensorBoard reads them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

BINARY = Path(os.environ.get("TRIPOS_BINARY", "target/release/tripos")).absolute()
FIXTURES = Path(__file__).parents[1] / "fixtures"
RUN = [str(BINARY), "run", "spec.toml", "--json"]
SPEC = """
name = "study"
train = { epochs = 2, batch_size = 4, learning_rate = 1e-2 }
data.easy = { type = "generated", train = 24, dev = 8, test = 8 }
data.hard = { type = "generated", level = 3, train = 16, dev = 6, test = 6 }
"""


def prepare(folder: Path, spec: str) -> None:
    (folder / "tripos.toml").write_text(f"tensorboard = true\ndevice = 'cpu'\npython = '{sys.executable}'")
    (folder / "spec.toml").write_text(SPEC + spec)


def run(folder: Path) -> Any:
    return json.loads(subprocess.run(RUN, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def curves(accumulator: EventAccumulator) -> dict[str, list[tuple[int, float]]]:
    tags = accumulator.Tags()["scalars"]
    return {tag: [(event.step, event.value) for event in accumulator.Scalars(tag)] for tag in tags}


def expected_curves(metrics: Path) -> dict[str, list[tuple[int, Any]]]:
    expected: dict[str, list[tuple[int, Any]]] = {}
    for line in map(json.loads, metrics.read_text().splitlines()):
        if line["event"] == "step":
            keys = line.keys() & {"loss", "chance", "learning_rate", "gradient_norm", "stage"}
            values = {f"train/{key}": line[key] for key in keys}
            values |= {f"questions/{name}": line["sets"].get(name, 0) for name in ("easy", "hard")}
        elif line["event"] == "scoring":
            values = {"train/questions_scored": line["questions"]}
        else:
            values = {f"dev/accuracy/{name}": accuracy for name, accuracy in line["dev"]["sets"].items()}
            values["dev/accuracy"] = line["dev"]["accuracy"]
        for tag, value in values.items():
            expected.setdefault(tag, []).append((line["step"], pytest.approx(value, rel=1e-6)))
    return expected


def wait_until(holds: Callable[[], object]) -> None:
    """The deadline only keeps a broken build from hanging the tests."""
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def running(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(RUN, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_each_arm_and_seed_is_a_run_with_every_metric_also_when_it_is_cached(tmp_path: Path) -> None:
    model = FIXTURES / "format-1/runs/trials/b8bbc012784765761627/model"
    variants = "[variants.plain]\nlabel = 'BERT/tiny'\n[variants.paced]\ncurriculum = 'self_paced'"
    prepare(tmp_path, f"seeds = [1, 2]\nmodel.pretrained = '{model}'\n{variants}")
    for cached in (False, True):
        result = run(tmp_path)
        board = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / result["run"] / "tensorboard")).Reload()
        names = ["BERT_tiny/seed-1", "BERT_tiny/seed-2", "paced/seed-1", "paced/seed-2"]
        assert sorted(board.Runs()) == names
        for name, trial in zip(names, result["trials"], strict=True):
            assert trial["cached"] == cached
            assert curves(board.GetAccumulator(name)) == expected_curves(tmp_path / trial["dir"] / "metrics.jsonl")
        assert len(board.Scalars("paced/seed-1", "train/questions_scored")) == 4


def test_curves_grow_while_a_trial_trains_and_go_back_with_it(tmp_path: Path) -> None:
    """The trial is killed before any checkpoint, so its metrics are ahead of the steps that it then takes again."""
    script = (FIXTURES / "counter.py").read_text()
    held = "        while Path('hold').exists():\n            time.sleep(0.05)\n        time.sleep(1000"
    slow = "        time.sleep(1.0 if Path('slow').exists() else 0)\n"
    (tmp_path / "counter.py").write_text(script.replace("        time.sleep(1000", slow + held))
    prepare(tmp_path, "seeds = [1]\nlearner = { type = 'command', script = 'counter.py' }")
    first, second = (tmp_path / f"runs/study/v000{version}/tensorboard/default/seed-1" for version in (1, 2))

    (tmp_path / "slow").touch()
    with running(tmp_path) as process:
        wait_until(lambda: first.exists() and curves(EventAccumulator(str(first)).Reload()))
        assert process.poll() is None
        process.send_signal(signal.SIGKILL)
    [trial] = (tmp_path / "runs/trials").iterdir()
    assert json.loads((trial / "trial.json").read_text())["status"] == "pending"
    # As on a GPU, the steps that are taken again come out a little otherwise.
    stale = [json.loads(line) | {"loss": 9.0} for line in (trial / "metrics.jsonl").read_text().splitlines()]
    (trial / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in stale))

    shutil.move(tmp_path / "slow", tmp_path / "hold")
    # What the server holds, since it stays open.
    watcher = plugin_event_accumulator.EventAccumulator(str(second), size_guidance={"tensors": 0})
    with running(tmp_path) as process:
        wait_until(lambda: second.exists() and watcher.Reload().Tags()["tensors"])
        (tmp_path / "hold").unlink()
        assert process.wait() == 0
    assert curves(EventAccumulator(str(second)).Reload()) == expected_curves(trial / "metrics.jsonl")
    assert [event.step for event in watcher.Reload().Tensors("train/loss")] == list(range(1, 21))
