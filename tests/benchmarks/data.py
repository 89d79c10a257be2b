"""Times `data stats` and the leakage check on RACE, and on ten times as much.

Each further copy of RACE has its letters swapped by a key of its own, so that it brings new words and leaks only within
itself.
"""

import argparse
import json
import os
import random
import string
import subprocess
import tempfile
import time
from pathlib import Path

SPEC = """
name = "leakage"
model.pretrained = "google/bert_uncased_L-2_H-128_A-2"
data.race = { type = "race", path = "RACE" }
"""


def measure(binary: Path, folder: Path, *arguments: str) -> str:
    start = time.perf_counter()
    child = subprocess.Popen([binary, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"tripos {' '.join(arguments)} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def add_copy(race: Path, out: Path, copy: int) -> None:
    letters = string.ascii_lowercase
    swapped = "".join(random.Random(copy).sample(letters, len(letters))) if copy else letters
    key = str.maketrans(letters + letters.upper(), swapped + swapped.upper())
    for path in race.glob("*/*/*.txt"):
        record = json.loads(path.read_text())
        record["id"] = f"{copy}-{record['id']}"
        record["article"] = record["article"].translate(key)
        target = out / path.relative_to(race).with_name(f"{copy}-{path.name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(json.dumps(record))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", type=Path, help="RACE's folder")
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, binary = Path(name), arguments.tripos.resolve()
        (folder / "spec.toml").write_text(SPEC)
        for copy in range(10):
            add_copy(arguments.race, folder / "RACE", copy)
            for call in ("data stats RACE", "check spec.toml") if copy in (0, 9) else ():
                print(f"{copy + 1} x RACE, {call}: {measure(binary, folder, *call.split())}", flush=True)


if __name__ == "__main__":
    main()
