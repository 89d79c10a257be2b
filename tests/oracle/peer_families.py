"""Times one kind of work on RACE's test passages, in Tripos and in a peer at each of some batch sizes.

Both sides get the same device and precision. Each has a process of its own, to tell its memory and its start-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODERS = {
    "modernbert": "answerdotai/ModernBERT-base",
    "paired": "google-bert/bert-base-uncased",
    "shared_passage": "google-bert/bert-base-uncased",
}
LENGTH = 380
SHARED_PASSAGE_LENGTH = 270
SPECS = {
    "cloze": f"model.pretrained = '{SMOL}'\ntrain.epochs = 0",
    "letter": f"model.pretrained = '{SMOL}'\ntrain.epochs = 0\ninput.layout = {{ type = 'prompt', style = 'letter' }}",
    "lora": f"model = {{ pretrained = '{SMOL}', adapter = 'lora', head.normalize = 'none' }}",
    **{work: f"model.pretrained = '{name}'\ninput.max_length = {LENGTH}" for work, name in ENCODERS.items()},
}
SPECS["shared_passage"] += f"\ninput.layout = {{ type = 'shared_passage', passage_length = {SHARED_PASSAGE_LENGTH} }}"
SCORING = ["cloze", "letter"]
WARM_UP_STEPS = 2

Row = dict[str, Any]


def read_questions(folder: Path, passages: int) -> list[Row]:
    paths = sorted(folder.glob("*.txt"), key=lambda path: int(path.stem))[:passages]
    return [
        {"passage": record["article"], "question": question, "options": options, "label": ord(answer) - ord("A")}
        for record in (json.loads(path.read_text()) for path in paths)
        for question, options, answer in zip(record["questions"], record["options"], record["answers"], strict=True)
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


def time_tripos(questions: list[Row], arguments: argparse.Namespace, *settings: str) -> dict[str, Any]:
    work = arguments.work

    def call(command: str, asked: list[Row], *flags: str) -> tuple[Any, float, int]:
        with tempfile.TemporaryDirectory() as folder:
            rows = (one | {"label": "ABCD"[one["label"]]} for one in asked)
            Path(folder, "questions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            split = "test" if work in SCORING else "train"
            Path(folder, "spec.toml").write_text(f"""
                name = "peer"
                seeds = [1]
                keep_weights = "none"
                data.race = {{ type = "table", path = "questions.jsonl", split = "{split}" }}
                train.batch_size = {arguments.step_size}
                train.keep = "last"
                train.precision = "{arguments.precision}"
                {SPECS[work]}""")
            places = [f"{folder}/spec.toml", "--runs", f"{folder}/runs", "--device", arguments.device]
            return measured([arguments.tripos, command, *places, "--json", *flags, *settings])

    if work not in SCORING:
        steps = len(questions) // arguments.step_size - WARM_UP_STEPS
        speed = call("bench", questions, "--steps", str(steps))[0]
        timed = {"questions": steps * arguments.step_size}
        return timed | {key: speed[key] for key in ("questions_per_second", "peak_memory_bytes")}
    # The first call may download the model.
    trivial = [{"passage": "", "question": "?", "options": ["a", "b"], "label": 0}]
    start_up = min(call("run", trivial)[1] for _ in range(2))
    _, seconds, memory = call("run", questions)
    return {
        "questions": len(questions),
        "questions_per_second": len(questions) / (seconds - start_up),
        "seconds_with_start_up": seconds,
        "peak_memory_bytes": memory if arguments.device == "cpu" else None,
    }


def time_peer(rows: list[Row], arguments: argparse.Namespace) -> dict[str, Any]:
    """The batch size counts the harness's requests, or the questions of a forward pass."""
    import peft
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForMultipleChoice, AutoTokenizer

    import prompted
    from reference import Encoder, Question

    work, device, batch_size = arguments.work, torch.device(arguments.device), arguments.as_peer
    questions = [Question(**row) for row in rows]
    is_gpu, is_bf16 = device.type != "cpu", arguments.precision == "bf16"
    if work in ENCODERS:
        encoder = Encoder(ENCODERS[work], LENGTH)
        model: Any = AutoModelForMultipleChoice.from_pretrained(ENCODERS[work], dtype=torch.float32)
    else:
        tokenizer = AutoTokenizer.from_pretrained(SMOL)
        model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.bfloat16 if is_bf16 else torch.float32)
    if work == "shared_passage":
        questions = [replace(one, passage=encoder.cut(one.passage, SHARED_PASSAGE_LENGTH)) for one in questions]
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
        weights = [weight for weight in model.train().parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, lr=5e-5, fused=True)

        def perform(asked: list[Question]) -> None:
            for start in range(0, len(asked), batch_size):
                part = asked[start : start + batch_size]
                with torch.autocast(device.type, torch.bfloat16, is_bf16):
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

    is_cold = work in SCORING and not is_gpu  # so that the process's time is what a user waits
    start = time.perf_counter() if is_cold else finished(questions if is_gpu else questions[:1])
    return {
        "questions": len(questions),
        "questions_per_second": len(questions) / (finished(questions) - start),
        "peak_memory_bytes": torch.cuda.max_memory_allocated(device) if is_gpu else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=list(SPECS))
    parser.add_argument("--race", type=Path, default=Path("data/RACE"))
    parser.add_argument("--level", default="middle")
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--passages", type=int, default=36)
    parser.add_argument("--step-size", type=int, default=16, help="the questions in a training step of Tripos")
    parser.add_argument("--peer-questions", type=int, default=20, help="how many the peer trains on, evenly spaced")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--as-peer", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    questions = read_questions(arguments.race / "test" / arguments.level, arguments.passages)
    if arguments.as_peer:
        count = len(questions) if arguments.work in SCORING else arguments.peer_questions
        print(json.dumps(time_peer([questions[at * len(questions) // count] for at in range(count)], arguments)))
        return
    ours = time_tripos(questions, arguments)
    result: dict[str, Any] = {"tripos": ours, "peer": {}}
    if arguments.work == "lora":
        result["by_question"] = time_tripos(questions, arguments, "--set", "train.batch_by=question")
        result["ratio_to_by_question"] = ours["questions_per_second"] / result["by_question"]["questions_per_second"]
    for batch_size in arguments.batch_sizes:
        peer, seconds, on_host = measured([sys.executable, *sys.argv, "--as-peer", str(batch_size)])
        memory = peer["peak_memory_bytes"] or on_host
        result["peer"][batch_size] = peer | {"seconds_with_start_up": seconds, "peak_memory_bytes": memory}
    best = max(result["peer"].values(), key=lambda peer: peer["questions_per_second"])
    result["speed_ratio"] = ours["questions_per_second"] / best["questions_per_second"]
    result["memory_ratio"] = ours["peak_memory_bytes"] and ours["peak_memory_bytes"] / best["peak_memory_bytes"]
    if arguments.work in SCORING and arguments.device == "cpu":
        result["ratio_with_start_up"] = best["seconds_with_start_up"] / ours["seconds_with_start_up"]
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
