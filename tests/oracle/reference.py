"""A trial as a user of Transformers would write it. It shares no code with Tripos."""

import itertools
import json
import math
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForMultipleChoice, AutoTokenizer, get_linear_schedule_with_warmup

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Question:
    passage: str
    question: str
    options: list[str]
    label: int


def tripos(binary: Path, *arguments: str | Path) -> str:
    return subprocess.run([binary, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def read_race(folder: Path) -> list[Question]:
    """The questions of one folder, in the order of the files' numbers."""
    records = [json.loads(path.read_text()) for path in sorted(folder.glob("*.txt"), key=lambda path: int(path.stem))]
    return [
        Question(record["article"], question, options, ord(answer) - ord("A"))
        for record in records
        for question, options, answer in zip(record["questions"], record["options"], record["answers"], strict=True)
    ]


class Encoder:
    """One sequence for each option, with every option's passage cut alike."""

    def __init__(self, checkpoint: str | Path, max_length: int) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(checkpoint, split_special_tokens=True)
        self.max_length = max_length

    def cut(self, text: str, tokens: int) -> str:
        offsets = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        return text[: offsets[:tokens][-1][1]]

    def sequences(self, question: Question) -> list[dict[str, list[int]]]:
        tails = [f"{question.question.strip()} {option.strip()}".rstrip() for option in question.options]
        lengths = [len(ids) for ids in self.tokenizer(tails, add_special_tokens=False)["input_ids"]]
        if max(lengths) + self.tokenizer.num_special_tokens_to_add(pair=True) >= self.max_length:
            return [dict(self.tokenizer(" ", tail, truncation=True, max_length=self.max_length)) for tail in tails]
        return [
            dict(self.tokenizer(question.passage, tail, truncation="only_first", max_length=self.max_length - spare))
            for tail, spare in zip(tails, (max(lengths) - length for length in lengths), strict=True)
        ]

    def batch(self, questions: Sequence[Question]) -> Batch:
        """Padded to its own longest sequence."""
        sequences = [sequence for question in questions for sequence in self.sequences(question)]
        padded = self.tokenizer.pad(sequences, return_tensors="pt")
        batch = {name: values.view(len(questions), -1, values.shape[-1]) for name, values in padded.items()}
        return batch | {"labels": torch.tensor([question.label for question in questions])}


def load_model(folder: str | Path, dropout: float | None = None) -> Any:
    """Refuses a folder that would leave any weight random or unused."""
    model, report = AutoModelForMultipleChoice.from_pretrained(
        folder, attn_implementation="sdpa", output_loading_info=True
    )
    for module in model.modules():
        if dropout is not None and isinstance(module, torch.nn.Dropout):
            module.p = dropout
    if any(report.values()):
        raise ValueError(f"{folder} does not fit its model: {report}")
    return model


def logits(model: Any, batches: Iterable[Batch]) -> torch.Tensor:
    model.eval()
    with torch.inference_mode():
        return torch.cat([model(**batch).logits for batch in batches])


def depth_of(name: str, layers: int) -> int:
    """How many layers down from the head a weight lies."""
    numbers = [int(part) for part in name.split(".") if part.isdigit()]
    return layers - numbers[0] if numbers else (layers + 1) * ("embed" in name)


class Trace:
    """What `tripos trace` wrote: a trial's first weights, settings and order."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = json.loads((folder / "settings.json").read_text())
        self.model = self.load()
        with (folder / "steps.jsonl").open() as lines:
            self.steps = sum(1 for _ in lines)

    def load(self) -> Any:
        self.encoder = Encoder(self.folder / "model", self.settings["input"]["max_length"])
        return load_model(self.folder / "model", self.settings["model"]["dropout"])

    def batch(self, questions: Sequence[Question]) -> Batch:
        return self.encoder.batch(questions)

    def batches(self, count: int | None = None) -> Iterator[Batch]:
        with (self.folder / "steps.jsonl").open() as lines:
            for line in itertools.islice(lines, count):
                yield self.batch([Question(**fields) for fields in json.loads(line)])

    def scores(self, model: Any, batch: Batch) -> torch.Tensor:
        scores: torch.Tensor = model(**batch).logits
        return scores

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, self.settings["train"]["precision"] == "bf16")

    def train(self, batches: Iterable[Batch], compiled: Any = None) -> Iterator[torch.Tensor]:
        """Takes one step for each batch, and yields its loss without waiting for the device."""
        train, weights = self.settings["train"], [weight for weight in self.model.parameters() if weight.requires_grad]
        groups: dict[tuple[float, float], list[torch.Tensor]] = {}
        for name, weight in self.model.named_parameters():
            rate = train["learning_rate"] * train["layer_decay"] ** depth_of(name, self.model.config.num_hidden_layers)
            groups.setdefault((rate, train["weight_decay"] * (weight.ndim > 1)), []).append(weight)
        listed = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
        optimizer = torch.optim.AdamW(listed, betas=train["betas"], eps=train["epsilon"], fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, math.ceil(train["warmup"] * self.steps), self.steps)
        self.model.train()
        for batch in batches:
            with self.autocast():
                scores = self.scores(self.model if compiled is None else compiled, batch)
                loss = cross_entropy(scores, batch["labels"], label_smoothing=train["label_smoothing"])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, train["clip"] or math.inf)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            yield loss.detach()
