"""Times language models and ModernBERT on RACE-middle, in Tripos and in a peer at each of some batch sizes.

Both sides get the same questions, device and precision. Each has a process of its own, to tell its memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODERNBERT = "answerdotai/ModernBERT-base"
LENGTH = 380
SPECS = {
    "cloze": f"model.pretrained = '{SMOL}'\ntrain.epochs = 0",
    "letter": f"model.pretrained = '{SMOL}'\ntrain.epochs = 0\ninput.layout = {{ type = 'prompt', style = 'letter' }}",
    "lora": f"model = {{ pretrained = '{SMOL}', adapter = 'lora' }}",
    "modernbert": f"model.pretrained = '{MODERNBERT}'\ninput.max_length = {LENGTH}",
}
SCORING = ["cloze", "letter"]


def questions_of(work: str, race: Path, passages: int) -> list[dict[str, Any]]:
    """Training is shuffled, so it gets one question of each passage."""
    paths = sorted((race / "test/middle").glob("*.txt"), key=lambda path: int(path.stem))[:passages]
    return [
        {"passage": record["article"], "question": question, "options": options, "label": ord(answer) - ord("A")}
        for record in (json.loads(path.read_text()) for path in paths)
        for question, options, answer in list(
            zip(record["questions"], record["options"], record["answers"], strict=True)
        )[: None if work in SCORING else 1]
    ]


def measured(command: list[Any]) -> tuple[Any, float, int]:
    """What it prints, its seconds and its peak memory on the host."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        printed = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"this failed: {' '.join(map(str, command))}")
    return json.loads(printed), time.perf_counter() - start, usage.ru_maxrss * 1024


def time_tripos(work: str, questions: list[dict[str, Any]], arguments: argparse.Namespace) -> dict[str, Any]:
    def call(command: str, asked: list[dict[str, Any]], *flags: str) -> tuple[Any, float, int]:
        with tempfile.TemporaryDirectory() as folder:
            rows = (one | {"label": "ABCD"[one["label"]]} for one in asked)
            Path(folder, "questions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            split = "test" if work in SCORING else "train"
            Path(folder, "spec.toml").write_text(f"""
                name = "peer"
                seeds = [1]
                keep_weights = "none"
                data.race = {{ type = "table", path = "questions.jsonl", split = "{split}" }}
                train.batch_size = {len(asked)}
                train.keep = "last"
                {SPECS[work]}""")
            places = [f"{folder}/spec.toml", "--runs", f"{folder}/runs", "--device", arguments.device]
            return measured([arguments.tripos, command, *places, "--json", *flags])

    if work not in SCORING:
        speed = call("bench", questions, "--steps", "2")[0]
        return {key: speed[key] for key in ("questions_per_second", "peak_memory_bytes")}
    # Neither side is charged for loading the model. The first call may download it.
    trivial = [{"passage": "", "question": "?", "options": ["a", "b"], "label": 0}]
    loading = min(call("run", trivial)[1] for _ in range(2))
    _, seconds, memory = call("run", questions)
    is_host = arguments.device == "cpu"
    return {
        "questions_per_second": len(questions) / (seconds - loading),
        "peak_memory_bytes": memory if is_host else None,
    }


def time_peer(work: str, rows: list[dict[str, Any]], batch_size: int, device: str) -> dict[str, Any]:
    """The batch size counts the harness's requests, or the questions of a forward pass."""
    import peft
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForMultipleChoice, AutoTokenizer

    import prompted
    from reference import Encoder, Question

    questions, is_gpu = [Question(**row) for row in rows], device != "cpu"
    is_bf16 = is_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    model: Any = (
        AutoModelForMultipleChoice.from_pretrained(MODERNBERT, dtype=torch.float32)
        if work == "modernbert"
        else AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.bfloat16 if is_bf16 else torch.float32)
    )
    model.to(device)
    if work in SCORING:
        from lm_eval.api.instance import Instance

        lm = prompted.harness(model, tokenizer, batch_size)

        def perform(asked: list[Question]) -> None:
            pairs = [
                (prompted.context_of(one, work), f" {it}") for one in asked for it in prompted.choices_of(one, work)
            ]
            lm.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs], disable_tqdm=True)
    else:
        if work == "lora":
            model = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
        weights, encoder = (
            [weight for weight in model.train().parameters() if weight.requires_grad],
            Encoder(MODERNBERT, LENGTH),
        )
        optimizer = torch.optim.AdamW(weights, lr=5e-5, fused=True)

        def perform(asked: list[Question]) -> None:
            for start in range(0, len(asked), batch_size):
                part = asked[start : start + batch_size]
                with torch.autocast("cuda", torch.bfloat16, is_bf16):
                    if work == "lora":
                        loss = prompted.loss(model, prompted.rows_of(tokenizer, part, device))
                    else:
                        loss = model(**{key: ids.to(device) for key, ids in encoder.batch(part).items()}).loss
                (loss * len(part) / len(asked)).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()

    def finished(asked: list[Question]) -> float:
        perform(asked)
        if is_gpu:
            torch.cuda.synchronize(device)
        return time.perf_counter()

    start = finished(questions if is_gpu else questions[:1])
    speed = len(questions) / (finished(questions) - start)
    return {
        "questions_per_second": speed,
        "peak_memory_bytes": torch.cuda.max_memory_allocated(device) if is_gpu else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=list(SPECS))
    parser.add_argument("--race", type=Path, default=Path("data/RACE"))
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--passages", type=int, default=4)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--as-peer", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    work, questions = arguments.work, questions_of(arguments.work, arguments.race, arguments.passages)
    if arguments.as_peer:
        print(json.dumps(time_peer(work, questions, arguments.as_peer, arguments.device)))
        return
    ours, peers = time_tripos(work, questions, arguments), {}
    for batch_size in arguments.batch_sizes:
        peer, _, on_host = measured([sys.executable, *sys.argv, "--as-peer", str(batch_size)])
        peers[batch_size] = peer | {"peak_memory_bytes": peer["peak_memory_bytes"] or on_host}
    best = max(peers.values(), key=lambda peer: peer["questions_per_second"])
    ratios = {
        "speed_ratio": ours["questions_per_second"] / best["questions_per_second"],
        "memory_ratio": ours["peak_memory_bytes"] and ours["peak_memory_bytes"] / best["peak_memory_bytes"],
    }
    print(json.dumps({"questions": len(questions), "tripos": ours, "peer": peers} | ratios, indent=2))


if __name__ == "__main__":
    main()
