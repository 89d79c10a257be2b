"""Any model that Transformers has a multiple-choice class for."""

import importlib.metadata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from transformers import AutoModelForMultipleChoice

from ..protocol import Question, Refusal, Setup, Step
from ..pytorch import TorchLearner
from . import parts
from .checkpoint import KEY, Checkpoint
from .packages import require
from .paired import Arranged, Paired

USUAL_LENGTH = 512
TOKEN_BUDGETS = {"cpu": 4096, "cuda": 16384}

Result = TypeVar("Result")


class TransformersLearner(TorchLearner):
    reads: ClassVar[Sequence[str]] = (
        *("model.pretrained", "model.head", "model.freeze_layers", "model.freeze_embeddings", "model.dropout"),
        *("model.adapter", "input.layout", "input.max_length", "input.keep_question_end", "train.layer_decay"),
    )

    @classmethod
    def check(cls, setup: Setup) -> dict[str, Any]:
        spec = setup.spec
        reply = super().check(setup)
        if spec["model.adapter"]:
            require("peft", key="model.adapter")
        checkpoint = Checkpoint(spec[KEY])
        config = checkpoint.config()
        # The shapes alone tell what cannot be frozen, before any weights are downloaded.
        with torch.device("meta"):
            empty = AutoModelForMultipleChoice.from_config(config)
        parts.freeze(empty, spec["model.freeze_layers"], spec["model.freeze_embeddings"])
        parts.shares_of_rate(empty, spec["train.layer_decay"])
        files = checkpoint.fetch()
        reply["settled"]["input.max_length"] = layout_of(spec, checkpoint.tokenizer(), empty).max_length
        if not checkpoint.is_local:
            reply["settled"][KEY] = checkpoint.pinned_name()
        # In the stored type, so that the files are only mapped.
        _, starts_at_random = checkpoint.model(config, "auto")
        return reply | {"files": list(map(str, files)), "starts_at_random": starts_at_random}

    def build(self) -> torch.nn.Module:
        spec = self.setup.spec
        checkpoint = Checkpoint(spec[KEY])
        config = checkpoint.config()
        if spec["model.dropout"] is not None:
            for name, value in config.to_dict().items():
                if name.endswith(("dropout", "dropout_prob", "dropout_rate", "pdrop")) and not isinstance(value, bool):
                    setattr(config, name, spec["model.dropout"])
        model, _ = checkpoint.model(config, torch.float32)
        self.tokenizer = checkpoint.tokenizer()
        self.layout = layout_of(spec, self.tokenizer, model)
        self.token_budget: int = self.setup.machine["token_budget"] or TOKEN_BUDGETS[self.device.type]
        self.arranged: dict[int, Arranged] = {}
        if self.setup.machine["gradient_checkpointing"] and model.supports_gradient_checkpointing:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        adapted = model
        if spec["model.adapter"]:
            adapted = parts.with_lora(model, spec["model.adapter"])
            adapted.peft_config["default"].base_model_name_or_path = checkpoint.name
            adapted.peft_config["default"].revision = checkpoint.revision
        # After the adapters, so that those of a frozen layer stay as they are too.
        parts.freeze(model, spec["model.freeze_layers"], spec["model.freeze_embeddings"])
        self.shares = parts.shares_of_rate(model, spec["train.layer_decay"])
        built: torch.nn.Module = adapted
        return built

    def share_of_rate(self, weight: torch.Tensor) -> float:
        return self.shares.get(id(weight), 1.0)

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        packages = ["transformers", "tokenizers", *(["peft"] if self.setup.spec["model.adapter"] else [])]
        described["versions"] |= {package: importlib.metadata.version(package) for package in packages}
        return described | {"token_budget": self.token_budget}

    def micro_batches(self, questions: Sequence[Question]) -> Iterable[Sequence[int]]:
        """Questions of like length go together, so that little is padded."""
        self.arranged = {id(question): self.arrange(question) for question in questions}
        lengths = [max(map(len, self.arranged[id(question)].ids)) for question in questions]
        batch: list[int] = []
        sequences = 0
        for index in sorted(range(len(questions)), key=lengths.__getitem__):
            options = len(questions[index].options)
            if batch and (sequences + options) * lengths[index] > self.token_budget:
                yield batch
                batch, sequences = [], 0
            batch.append(index)
            sequences += options
        yield batch

    def arrange(self, question: Question) -> Arranged:
        return self.layout.arrange(question.passage, question.question, question.options)

    def scores(self, questions: Sequence[Question]) -> Sequence[torch.Tensor]:
        arranged = [self.arranged[id(question)] for question in questions]
        ids = [sequence for question in arranged for sequence in question.ids]
        inputs = {
            "input_ids": self.padded(ids, self.tokenizer.pad_token_id or 0),
            "attention_mask": self.padded([[1] * len(sequence) for sequence in ids], 0),
        }
        if "token_type_ids" in self.tokenizer.model_input_names:
            inputs["token_type_ids"] = self.padded([types for question in arranged for types in question.types], 0)
        logits = self.model(**inputs).logits[:, 0]
        scores = logits.split([len(question.ids) for question in arranged])
        return scores if self.model.training else list(map(tie_identical, scores, arranged))

    def padded(self, rows: list[list[int]], filler: int) -> torch.Tensor:
        """Each option is a question with one choice, so that questions may differ in their number of options."""
        longest = max(map(len, rows))
        if self.tokenizer.padding_side == "left":
            filled = [[filler] * (longest - len(row)) + row for row in rows]
        else:
            filled = [row + [filler] * (longest - len(row)) for row in rows]
        return torch.tensor(filled, device=self.device)[:, None]  # [options, 1, tokens]

    def is_truncated(self, question: Question) -> bool:
        return self.arranged[id(question)].is_truncated

    def step(self, step: Step) -> dict[str, float]:
        taken = self.within_memory(super().step, step)
        return taken | {"tokens": sum(len(ids) for question in self.arranged.values() for ids in question.ids)}

    def probabilities(self, questions: list[Question]) -> list[list[float]]:
        return self.within_memory(super().probabilities, questions)

    def within_memory(self, work: Callable[[Any], Result], argument: Any) -> Result:
        while True:
            try:
                return work(argument)
            except torch.OutOfMemoryError:
                if self.token_budget // 2 < self.layout.max_length:
                    hint = "pass `--gradient-checkpointing`, add a `model.adapter`, or lower `input.max_length`"
                    raise Refusal("out of memory: the model and one question do not fit", hint) from None
            self.token_budget //= 2
            print(f"out of memory; trying again with a token budget of {self.token_budget}")

    def save_weights(self, folder: Path) -> None:
        if self.setup.settings.get("merge"):
            self.model.merge_and_unload().save_pretrained(folder)
        elif self.setup.spec["model.adapter"]:
            # Left to itself, PEFT asks the hub whether the embeddings have changed.
            self.model.save_pretrained(folder, save_embedding_layers=False)
        else:
            self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def restore_weights(self, folder: Path) -> None:
        if self.setup.spec["model.adapter"]:
            import peft

            peft.set_peft_model_state_dict(self.model, peft.load_peft_weights(str(folder), device="cpu"))
        else:
            self.model.load_state_dict(AutoModelForMultipleChoice.from_pretrained(folder).state_dict())


def tie_identical(scores: torch.Tensor, question: Arranged) -> torch.Tensor:
    """Rounding depends on a row's place in the batch, and must not choose between identical options."""
    return scores[[question.ids.index(sequence) for sequence in question.ids]]


def layout_of(spec: dict[str, Any], tokenizer: Any, model: Any) -> Paired:
    positions = positions_of(model)
    max_length = spec["input.max_length"] or min(USUAL_LENGTH, positions or USUAL_LENGTH)
    layout = Paired(tokenizer, spec, max_length)
    if positions and max_length > positions:
        fault = f"is past the model's {positions} positions"
    elif max_length < layout.shortest():
        fault = "leaves no room for text"
    else:
        return layout
    hint = f"choose from {layout.shortest()}" + (f" to {positions}" if positions else " upwards")
    raise Refusal(f"a `max_length` of {max_length} {fault}", hint, "input.max_length")


def positions_of(model: Any) -> int | None:
    """None where positions are relative, and have no end."""
    config = model.config
    count = getattr(config, "max_position_embeddings", -1)
    if count <= 0 or not getattr(config, "position_biased_input", True):
        return None
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa's kin count positions from past the padding's.
    padding = getattr(table, "padding_idx", None)
    return int(count if padding is None else count - padding - 1)
