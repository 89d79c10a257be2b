"""Runs a spec's first trial in Tripos and then in Transformers, from the same weights and in the same order.

Both get the same device, threads and precision. Flags that this script doesn't know, such as --set, go to Tripos.
"""

import argparse
import itertools
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from reference import Batch, Trace, logits, read_race, tripos

Speed = dict[str, float]


def bench(binary: Path, flags: list[str], trace: Trace, arguments: argparse.Namespace) -> dict[str, Any]:
    """Speeds are medians of rounds that take turns, since a machine's speed drifts."""
    peers = {"transformers": trace.model} | ({"compiled": torch.compile(trace.model)} if arguments.compile else {})
    ours, theirs, peaks = [], {name: list[Speed]() for name in peers}, []
    flags = [*flags, "--steps", str(arguments.steps), "--set", f"learner={arguments.learner}"]
    for turn in range(arguments.rounds):
        ours.append(json.loads(tripos(binary, "bench", *flags, "--json")))
        torch.set_num_threads(ours[0]["threads"])
        device, warm_up = trace.model.to(ours[0]["device"]).device, ours[0]["warm_up_steps"]
        batches = [
            {key: ids.to(device) for key, ids in batch.items()} for batch in trace.batches(warm_up + arguments.steps)
        ]
        if len(batches) < warm_up + arguments.steps:
            raise SystemExit(f"the spec has only {len(batches)} steps")
        for name, model in peers.items():
            if name == "compiled" and turn == 0:
                time_steps(trace, model, batches, warm_up)
            theirs[name].append(time_steps(trace, model, batches, warm_up))
        peaks.append(product_peak(trace))

    keys = list(theirs["transformers"][0])
    result: dict[str, Any] = {
        "tripos": ours[0] | {key: statistics.median(row[key] or 0 for row in ours) for key in keys}
    }
    for name, rows in theirs.items():
        # A process's peak only grows, so on the CPU it is that of the first turn.
        result[name] = {key: statistics.median(row[key] for row in rows) for key in keys}
        result[name]["peak_memory_bytes"] = rows[0]["peak_memory_bytes"]
        result[name]["speed_ratios"] = [a[keys[0]] / b[keys[0]] for a, b in zip(ours, rows, strict=True)]
    flops = result["tripos"]["tokens_per_second"] * flops_per_token(trace.model.config, batches[warm_up:])
    return result | {"product_peak_flops": max(peaks), "tripos_flops": flops, "share_of_peak": flops / max(peaks)}


def now(trace: Trace) -> float:
    if trace.model.device.type == "cuda":
        torch.cuda.synchronize(trace.model.device)
    return time.perf_counter()


def time_steps(trace: Trace, model: Any, batches: list[Batch], warm_up: int) -> Speed:
    """Transformers gets SDPA, fused AdamW, dynamic padding, and batches that are on the device beforehand."""
    device, timed = trace.model.device, batches[warm_up:]
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    started = [now(trace) for step, _ in enumerate(trace.train(batches, model), 1) if step == warm_up]
    trained = now(trace)
    with trace.autocast():
        logits(model, timed)
    predicted, questions = now(trace), sum(len(batch["labels"]) for batch in timed)
    on_host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {
        "questions_per_second": questions / (trained - started[0]),
        "tokens_per_second": sum(int(batch["attention_mask"].sum()) for batch in timed) / (trained - started[0]),
        "predictions_per_second": questions / (predicted - trained),
        "peak_memory_bytes": torch.cuda.max_memory_allocated(device) if device.type == "cuda" else on_host,
    }


def product_peak(trace: Trace) -> float:
    """The best rate of PyTorch's square matrix product, in operations a second."""
    size = 8192 if trace.model.device.type == "cuda" else 1024
    dtype = torch.bfloat16 if trace.settings["train"]["precision"] == "bf16" else torch.float32
    left, right, product = torch.randn(3, size, size, dtype=dtype, device=trace.model.device)
    times = [now(trace)]
    for _ in range(30):
        torch.mm(left, right, out=product)
        times.append(now(trace))
    return 2 * size**3 / min(end - start for start, end in itertools.pairwise(times))


def flops_per_token(config: Any, batches: list[Batch]) -> float:
    """Of the products that training under the linear head needs. The last layer has only its keys and values."""
    lengths = torch.cat([batch["attention_mask"].sum(-1).flatten() for batch in batches]).double()
    hidden, keys = config.hidden_size, (lengths.square().sum() / lengths.sum()).item()
    layer = 4 * hidden**2 + 2 * hidden * config.intermediate_size + 2 * hidden * keys
    return float(6 * ((config.num_hidden_layers - 1) * layer + 2 * hidden**2))


def accuracy(binary: Path, flags: list[str], trace: Trace) -> dict[str, Any]:
    """Accuracy after the last step, on the CPU, for a spec with one RACE level."""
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
    parser.add_argument("--compile", action="store_true", help="bench torch.compile too")
    parser.add_argument("--learner", default="native", help="the learner that bench times")
    parser.add_argument("--device", default="cpu")
    arguments, rest = parser.parse_known_args()
    flags = [arguments.spec, "--device", arguments.device, *rest]
    with tempfile.TemporaryDirectory() as folder:
        tripos(arguments.tripos, "trace", *flags, "--out", folder)
        trace = Trace(Path(folder))
        if arguments.measure == "bench":
            result = bench(arguments.tripos, flags, trace, arguments)
        else:
            result = accuracy(arguments.tripos, flags, trace)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
