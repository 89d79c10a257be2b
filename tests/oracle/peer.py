"""Runs a spec's first trial in Tripos and then in Transformers, from the same weights and in the same order.

Both run on the CPU in f32. Flags that this script doesn't know, such as --set, go to Tripos.
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from reference import Trace, logits, read_race, tripos


def bench(binary: Path, flags: list[str], trace: Trace, steps: int, rounds: int) -> dict[str, Any]:
    """Training speed, as the median of rounds that take turns, since a machine's speed drifts."""
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(json.loads(tripos(binary, "bench", *flags, "--steps", str(steps), "--json")))
        torch.set_num_threads(ours[-1]["threads"])
        theirs.append(time_steps(trace, ours[-1]["warm_up_steps"], steps))
    medians = [{key: statistics.median(row[key] for row in rows) for key in theirs[0]} for rows in (ours, theirs)]
    ratios = [a["questions_per_second"] / b["questions_per_second"] for a, b in zip(ours, theirs, strict=True)]
    return {"tripos": ours[0] | medians[0], "transformers": medians[1], "speed_ratios": ratios}


def time_steps(trace: Trace, warm_up: int, steps: int) -> dict[str, float]:
    """Transformers gets SDPA, fused AdamW, dynamic padding and batches made beforehand."""
    batches = list(trace.batches(warm_up + steps))
    if len(batches) < warm_up + steps:
        raise SystemExit(f"the spec has only {len(batches)} steps")
    times = [time.perf_counter() for _ in trace.train(batches)]
    seconds, timed = times[-1] - times[warm_up - 1], batches[warm_up:]
    return {
        "questions_per_second": sum(len(batch["labels"]) for batch in timed) / seconds,
        "tokens_per_second": sum(int(batch["attention_mask"].sum()) for batch in timed) / seconds,
        "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


def accuracy(binary: Path, flags: list[str], trace: Trace) -> dict[str, Any]:
    """Accuracy after the last step, for a spec with one RACE level."""
    ours = json.loads(tripos(binary, "run", *flags, "--set", "train.keep=last", "--json"))["trials"][0]
    theirs = {"steps": len(list(trace.train(trace.batches())))}
    (source,) = trace.settings["data"].values()
    scores = {}
    for split in ("dev", "test"):
        questions = read_race(Path(source["path"], split, source["level"]))
        batches = [trace.encoder.batch(questions[start : start + 32]) for start in range(0, len(questions), 32)]
        right = logits(trace.model, batches).argmax(1) == torch.cat([batch["labels"] for batch in batches])
        scores[split] = {"accuracy": right.double().mean().item()}
    return {"tripos": ours, "transformers": theirs | scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("measure", choices=["bench", "accuracy"])
    parser.add_argument("spec")
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    parser.add_argument("--steps", type=int, default=20, help="steps that bench times")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes in bench")
    arguments, rest = parser.parse_known_args()
    flags = [arguments.spec, "--device", "cpu", *rest]
    with tempfile.TemporaryDirectory() as folder:
        tripos(arguments.tripos, "trace", *flags, "--out", folder)
        trace = Trace(Path(folder))
        if arguments.measure == "bench":
            result = bench(arguments.tripos, flags, trace, arguments.steps, arguments.rounds)
        else:
            result = accuracy(arguments.tripos, flags, trace)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
