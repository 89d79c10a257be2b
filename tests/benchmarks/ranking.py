"""Times the ranking of many files of answers, and counts the known faults among the suspects of MMLU-Redux.

The large files are drawn at random: letters in CSV, from models whose accuracy lies between 50% and 90%.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

LETTERS = "ABCD"
PANELS_DRAWN = 20


def cost(binary: Path, folder: Path, *arguments: str | Path) -> str:
    start = time.perf_counter()
    child = subprocess.Popen([binary, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments[0]
    return f"{time.perf_counter() - start:.2f} s, {usage.ru_maxrss // 1024} MiB"


def write_exam(folder: Path, sides: int, questions: int) -> list[str]:
    draw = random.Random(1)
    keys = [draw.choice(LETTERS) for _ in range(questions)]
    with (folder / "exam.jsonl").open("w") as file:
        for number, key in enumerate(keys):
            words = [f"w{draw.randrange(50_000)}" for _ in range(24)]
            asked = {"question": " ".join(words[4:]), "options": words[:4], "answer": key}
            print(json.dumps({"id": f"q{number}", "subject": f"s{number % 50}"} | asked), file=file)
    spec = ['name = "many"', 'data.exam = { type = "table", path = "exam.jsonl", split = "test" }']
    names = [f"model-{side}.csv" for side in range(sides)]
    for side, name in enumerate(names):
        knows = draw.uniform(1 / 3, 13 / 15)
        answers = (key if draw.random() < knows else draw.choice(LETTERS) for key in keys)
        rows = (f"q{number},{answer},{keys[number]}\n" for number, answer in enumerate(answers))
        (folder / name).write_text("id,prediction,label\n" + "".join(rows))
        spec.append(f'variants.m{side}.learner = {{ type = "predictions", test = ["{name}"] }}')
    (folder / "many.toml").write_text("\n".join(spec))
    return names


def time_large(binary: Path, sides: int, questions: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = write_exam(folder, sides, questions)
        with_data = [*names, "--data", "exam.jsonl"]
        calls = {
            "compare": ["compare", *names],
            "compare --data --by": ["compare", *with_data, "--by", "subject"],
            "questions --data": ["questions", *with_data],
            "check": ["check", "many.toml"],
        }
        for title, call in calls.items():
            print(f"{sides} sides of {questions} questions, {title}: {cost(binary, folder, *call)}", flush=True)


def faults_in_first_100(binary: Path, redux: Path, panel: list[Path]) -> int:
    faults = {row["id"] for row in csv.DictReader((redux / "faults.csv").read_text().splitlines())}
    printed = subprocess.run([binary, "questions", *panel, "--json"], check=True, capture_output=True).stdout
    return sum(suspect["id"] in faults for suspect in json.loads(printed)["questions"][:100])


def measure_redux(binary: Path, redux: Path) -> None:
    models, draw = sorted((redux / "answers").iterdir()), random.Random(1)
    print("MMLU-Redux, compare --data:", cost(binary, redux, "compare", *models, "--data", "questions.jsonl"))
    for size in (1, 3, 5, 8, len(models)):
        panels = {tuple(sorted(draw.sample(models, size))) for _ in range(PANELS_DRAWN)}
        found = statistics.mean(faults_in_first_100(binary, redux, list(panel)) for panel in panels)
        print(f"faults among the first 100 suspects, {len(panels)} panels of {size}: {found:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    parser.add_argument("--redux", type=Path, help="a folder with questions.jsonl, faults.csv and answers/")
    parser.add_argument("--sides", type=int, nargs="*", default=[50, 200])
    parser.add_argument("--questions", type=int, default=50_000)
    given = parser.parse_args()
    if given.redux:
        measure_redux(given.tripos.resolve(), given.redux.resolve())
    for sides in given.sides:
        time_large(given.tripos.resolve(), sides, given.questions)


if __name__ == "__main__":
    main()
