"""Times `run` on all of RACE, from `tripos data fetch race`: to its first step, and to its end once it is stored."""

import argparse
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
SMALL_BERT = "model.pretrained=google/bert_uncased_L-2_H-128_A-2"


def to_first_step(command: list[str], runs: Path, seed: int) -> float:
    """The step is one question, and the state saved after it shows that it is over."""
    known, start = set(runs.glob("trials/*/resume.safetensors")), time.perf_counter()
    flags = ["--set", f"seeds=[{seed}]", "--set", "train.batch_size=1", "--set", "train.checkpoint_every=1"]
    with subprocess.Popen([*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while set(runs.glob("trials/*/resume.safetensors")) == known:
            if child.poll() is not None:
                raise SystemExit("the run ended before its first step")
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        child.send_signal(signal.SIGINT)
    return seconds


def to_the_end(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tripos", default="target/release/tripos", help="the binary")
    binary = parser.parse_args().tripos
    with tempfile.TemporaryDirectory() as runs:
        race, exam = (
            [binary, "run", f"{ROOT}/experiments/{name}.toml", "--runs", runs] for name in ("gpu/race", "quickstart")
        )
        race += ["--set", SMALL_BERT]
        cold, *warm = (to_first_step(race, Path(runs), seed) for seed in range(4))
        print(f"to the first step: {cold:.1f} s with a cold cache, {statistics.median(warm):.1f} s with a warm one")
        race += ["--set", "budget.questions=32", "--set", "input.max_length=16"]
        for name, command in (("the quickstart", exam), ("RACE", race)):
            first, *again = (to_the_end(command) for _ in range(4))
            print(f"{name}: {first:.1f} s, and {statistics.median(again):.1f} s once it is stored")


if __name__ == "__main__":
    main()
