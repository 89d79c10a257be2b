"""Times an ensemble search, and the commands that read a large study, from start to exit.

One small trial is trained for real. The study's other trials are copies of it with predictions drawn at random.
"""

import argparse
import json
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

SEEDS = 5
SPEC = """
name = "study"
keep_weights = "none"
model.pretrained = "google/bert_uncased_L-2_H-128_A-2"
train.epochs = 1
data.exam = { type = "generated", train = 32, dev = 1000, test = 1000 }
"""


def seconds(binary: Path, folder: Path, *arguments: str) -> float:
    """The median of three calls."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([binary, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return round(sorted(times)[1], 2)


def write_guesses(path: Path, questions: list[dict[str, Any]], draw: random.Random) -> None:
    lines = []
    for question in questions:
        odds = [draw.random() + 0.3 * (option == question["label"]) for option in range(4)]
        guess = {"probabilities": [round(odd / sum(odds), 6) for odd in odds], "prediction": odds.index(max(odds))}
        lines.append(json.dumps(question | guess) + "\n")
    path.write_text("".join(lines))


def time_ensemble(binary: Path, folder: Path) -> float:
    draw, arguments = random.Random(1), ["ensemble", "--set", "draws=10000"]
    questions = [{"id": index, "label": draw.randrange(4)} for index in range(5000)]
    for split in ("dev", "test"):
        names = [f"{split}-{member}.jsonl" for member in range(8)]
        for name in names:
            write_guesses(folder / name, questions, draw)
        arguments += [f"--{split}", *names]
    return seconds(binary, folder, *arguments)


def store_copies(runs: Path, rates: list[float]) -> None:
    """Turns the one stored run into a sweep over these rates."""
    record_path, draw = runs / "study/v0001/run.json", random.Random(1)
    record = json.loads(record_path.read_text())
    (first,) = record["arms"]
    original = runs / "trials" / first["trials"][0]["trial"]
    questions = [json.loads(line) for line in (original / "predictions/test.jsonl").read_text().splitlines()]
    trial = json.loads((original / "trial.json").read_text())
    del trial["files"]["predictions/test.jsonl"]
    (original / "trial.json").write_text(json.dumps(trial))
    record["arms"] = []
    for number, rate in enumerate(rates):
        links = [{"seed": seed, "trial": f"{number}-{seed}"} for seed in range(SEEDS)]
        for link in links:
            copy = shutil.copytree(original, runs / f"trials/{link['trial']}")
            write_guesses(copy / "predictions/test.jsonl", questions, draw)
        name, point = f"default[train.learning_rate={rate}]", {"train.learning_rate": rate}
        record["arms"].append(first | {"name": name, "point": point, "trials": links})
    # The most work: every arm is compared, and not only the best.
    record["compare"]["by"] = ["train.learning_rate"]
    record_path.write_text(json.dumps(record))


def time_study(binary: Path, folder: Path, trials: int) -> dict[str, float]:
    rates = [(1 + arm) / 1e6 for arm in range(trials // SEEDS)]
    (folder / "one.toml").write_text(SPEC + "seeds = [1]")
    sweep = f'seeds = {list(range(SEEDS))}\nsweep.axes = {{ "train.learning_rate" = {rates} }}'
    (folder / "all.toml").write_text(SPEC + sweep)
    subprocess.run([binary, "run", "one.toml"], cwd=folder, check=True, capture_output=True)
    store_copies(folder / "runs", rates)
    calls = ["check all.toml", "ls", "compare study", "report study"]
    return {call.split()[0]: seconds(binary, folder, *call.split()) for call in calls}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    binary = parser.parse_args().tripos.resolve()
    with tempfile.TemporaryDirectory() as folder:
        print("ensemble of 8 members, 5,000 questions, 10,000 draws:", time_ensemble(binary, Path(folder)))
    for trials in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{trials} trials:", time_study(binary, Path(folder), trials))


if __name__ == "__main__":
    main()
