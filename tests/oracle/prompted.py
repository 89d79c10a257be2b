"""A language model as a reader, as a user of Transformers or of lm-evaluation-harness would write it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch

from reference import Question

METRICS = {"none": "acc", "characters": "acc_norm", "pmi": "acc_mutual_info"}


def context_of(question: Question, style: str) -> str:
    lettered = zip(choices_of(question, "letter"), question.options, strict=True)
    options = "".join(f" {letter}. {option}\n" for letter, option in lettered) if style == "letter" else ""
    return f"{question.passage}\nQuestion: {question.question}\n{options}Answer:"


def choices_of(question: Question, style: str) -> list[str]:
    return list("ABCDEFGH"[: len(question.options)]) if style == "letter" else question.options


def rows_of(tokenizer: Any, questions: Sequence[Question], device: Any = "cpu") -> dict[str, torch.Tensor]:
    """One padded row for each option, by cloze. They end together, so that few positions need logits."""
    rows = []
    for question in questions:
        context = tokenizer.encode(context_of(question, "cloze"))
        whole = (tokenizer.encode(f"{context_of(question, 'cloze')} {option}") for option in question.options)
        rows += [(context, ids[len(context) :]) for ids in whole]
    longest = max(len(context) + len(rest) for context, rest in rows)
    kept = max(len(rest) for _, rest in rows)
    columns = {
        "ids": [[0] * (longest - len(context) - len(rest)) + context + rest for context, rest in rows],
        "mask": [[int(at >= longest - len(context) - len(rest)) for at in range(longest)] for context, rest in rows],
        "scored": [[int(at >= kept - len(rest)) for at in range(kept)] for _, rest in rows],
        "labels": [question.label for question in questions],
    }
    return {name: torch.tensor(values, device=device) for name, values in columns.items()}


def scores(model: Any, rows: dict[str, torch.Tensor]) -> torch.Tensor:
    """[questions, options]"""
    ids, mask, kept = rows["ids"], rows["mask"][:, :-1], rows["scored"].shape[1]
    positions = (mask.cumsum(1) - 1).clamp_min(0)
    logits = model(
        ids[:, :-1], attention_mask=mask, position_ids=positions, logits_to_keep=kept, use_cache=False
    ).logits
    log_probs: torch.Tensor = logits.float().log_softmax(2).gather(2, ids[:, -kept:, None])[:, :, 0]
    return (log_probs * rows["scored"]).sum(1).view(len(rows["labels"]), -1)


def loss(model: Any, rows: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(scores(model, rows), rows["labels"])


def harness(model: Any, tokenizer: Any, batch_size: int = 1) -> Any:
    from lm_eval.models.huggingface import HFLM

    return HFLM(model, tokenizer=tokenizer, batch_size=batch_size)


def evaluate(
    lm: Any, questions: Sequence[Question], style: str, shots: Sequence[Question], **flags: Any
) -> tuple[Any, torch.Tensor]:
    """The harness's metrics, and its log-probabilities with and without the context: [2, questions, options]."""
    import datasets  # type: ignore[import-untyped]
    import lm_eval.tasks

    def documents(questions: Sequence[Question]) -> list[dict[str, Any]]:
        return [
            asdict(one) | {"context": context_of(one, style), "choices": choices_of(one, style)} for one in questions
        ]

    task = {
        "task": "race",
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(documents(questions))},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "context",
        "doc_to_choice": "choices",
        "doc_to_target": "label",
        "fewshot_config": {"sampler": "first_n", "samples": documents(shots)} if shots else None,
        "metric_list": [{"metric": metric, "aggregation": "mean"} for metric in METRICS.values()],
    }
    tasks = lm_eval.tasks.TaskManager(include_defaults=False)
    result = lm_eval.simple_evaluate(
        lm, tasks=[task], task_manager=tasks, num_fewshot=len(shots), bootstrap_iters=0, **flags
    )
    samples = sorted(result["samples"]["race"], key=lambda sample: sample["doc_id"])
    log_probs = torch.tensor([[response[0] for response in sample["filtered_resps"]] for sample in samples])
    return result["results"]["race"], log_probs.view(len(questions), 2, -1).transpose(0, 1)
