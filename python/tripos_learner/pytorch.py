"""All that a PyTorch model needs besides its forward pass: the device, AdamW, clipping, seeds and saving."""

import math
import platform
import random
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch.nn.utils.rnn import pad_sequence

from .protocol import Learner, Question, Refusal, Setup, Step

WEIGHTS = "weights.pt"
OPTIMIZER = "optimizer.pt"
AMPERE = 8


class TorchLearner(Learner):
    """Subclass this, and give it `build` and `scores`."""

    reads: ClassVar[Sequence[str]] = (
        "train.clip",
        "train.precision",
        "train.label_smoothing",
        "train.betas",
        "train.epsilon",
    )

    @abstractmethod
    def build(self) -> torch.nn.Module:
        """A new model. PyTorch's generator is seeded already."""

    @abstractmethod
    def scores(self, questions: Sequence[Question]) -> Sequence[torch.Tensor]:
        """For each question, one logit for each of its options."""

    def micro_batches(self, questions: Sequence[Question]) -> Iterable[Sequence[int]]:
        """The indices of the questions in each forward pass."""
        return [range(len(questions))]

    @classmethod
    def check(cls, setup: Setup) -> dict[str, Any]:
        reads = {*cls.reads, *TorchLearner.reads}
        return {"reads": sorted(reads), "settled": {"train.precision": precision_of(setup)}}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        torch.set_num_threads(setup.machine["threads"])
        self.device = device_of(setup)
        self.is_bf16 = precision_of(setup) == "bf16"
        reseed(setup.seed)
        self.model: Any = self.build().to(self.device)
        self.trainable = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = self.new_optimizer()

    def describe(self) -> dict[str, Any]:
        versions = {"python": platform.python_version(), "torch": torch.__version__}
        return {"device": str(self.device), "versions": versions}

    def new_optimizer(self) -> torch.optim.Optimizer:
        """Biases and the scales of norms don't decay."""
        groups: dict[tuple[bool, float], list[torch.Tensor]] = {}
        for weight in self.trainable:
            groups.setdefault((weight.ndim > 1, self.share_of_rate(weight)), []).append(weight)
        listed = [{"params": weights, "decays": decays, "share": share} for (decays, share), weights in groups.items()]
        first, second = self.setup.spec["train.betas"]
        return torch.optim.AdamW(listed, betas=(first, second), eps=self.setup.spec["train.epsilon"], fused=True)

    def share_of_rate(self, weight: torch.Tensor) -> float:
        """What the learning rate is multiplied by for this weight."""
        return 1.0

    def log_probs(self, questions: Sequence[Question]) -> torch.Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_bf16):
            scores = list(self.scores(questions))
        found = [tuple(row.shape) for row in scores]
        expected = [(len(question.options),) for question in questions]
        if found != expected:
            raise ValueError(f"`scores` gave the shapes {found}, and the questions need {expected}")
        padded = pad_sequence(scores, batch_first=True, padding_value=-math.inf)  # [questions, options]
        return padded.float().log_softmax(1)

    def step(self, step: Step) -> dict[str, float]:
        if step.reset_optimizer:
            self.optimizer = self.new_optimizer()
        for group in self.optimizer.param_groups:
            group["lr"] = step.learning_rate * group["share"]
            group["weight_decay"] = step.weight_decay * group["decays"]
        # So that a resumed trial drops the same units.
        reseed(step.seed)
        self.model.train()
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.device)
        for indices in self.micro_batches(step.lessons):
            lessons = [step.lessons[index] for index in indices]
            targets = torch.tensor([[lesson.target] for lesson in lessons], device=self.device)
            weights = torch.tensor([lesson.weight for lesson in lessons], device=self.device)
            loss = (self.losses(self.log_probs(lessons), targets) * weights).sum() / len(step.lessons)
            loss.backward()
            total += loss.detach()
        norm = torch.nn.utils.clip_grad_norm_(self.trainable, self.setup.spec["train.clip"] or math.inf)
        self.optimizer.step()
        return {"loss": total.item(), "gradient_norm": norm.item()}

    def losses(self, log_probs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        smoothing: float = self.setup.spec["train.label_smoothing"]
        is_option = log_probs > -math.inf
        mean = log_probs.where(is_option, 0).sum(1) / is_option.sum(1)
        return -(1 - smoothing) * log_probs.gather(1, targets)[:, 0] - smoothing * mean

    @torch.no_grad()
    def probabilities(self, questions: list[Question]) -> list[list[float]]:
        self.model.eval()
        rows: dict[int, list[float]] = {}
        for indices in self.micro_batches(questions):
            rows.update(
                zip(indices, self.log_probs([questions[index] for index in indices]).exp().tolist(), strict=True)
            )
        return [rows[index][: len(question.options)] for index, question in enumerate(questions)]

    def save_weights(self, folder: Path) -> None:
        torch.save(self.model.state_dict(), folder / WEIGHTS)

    def restore_weights(self, folder: Path) -> None:
        self.model.load_state_dict(torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True))

    def save(self, folder: Path, everything: bool) -> None:
        self.save_weights(folder)
        if everything:
            torch.save(self.optimizer.state_dict(), folder / OPTIMIZER)

    def restore(self, folder: Path) -> None:
        self.restore_weights(folder)
        self.optimizer = self.new_optimizer()
        if (folder / OPTIMIZER).exists():
            self.optimizer.load_state_dict(torch.load(folder / OPTIMIZER, map_location="cpu", weights_only=True))


def reseed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)


def devices_of(setup: Setup) -> list[torch.device]:
    """Those that trials are shared out among."""
    wanted = setup.machine["device"]
    gpus = [] if wanted == "cpu" else [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if wanted in (None, "cpu"):
        return gpus if gpus and torch.cuda.is_available() else [torch.device("cpu")]
    chosen = [gpu for gpu in gpus if wanted in ("cuda", str(gpu))]
    if not chosen or not torch.cuda.is_available():
        message = f"there is no device {wanted}: PyTorch {torch.__version__} can use no such GPU"
        raise Refusal(message, "check `nvidia-smi` and this Python's PyTorch, or pass `--device cpu`")
    return chosen


def device_of(setup: Setup) -> torch.device:
    devices = devices_of(setup)
    slot: int = setup.machine["slot"]
    return devices[slot % len(devices)]


def precision_of(setup: Setup) -> str:
    wanted: str = setup.spec["train.precision"]
    if setup.machine["remote"]:
        # The cluster's cards cannot be asked from here.
        on_gpu = setup.machine["device"] != "cpu"
        old_cards = []
    else:
        gpus = [device for device in devices_of(setup) if device.type == "cuda"]
        on_gpu = bool(gpus)
        old_cards = [gpu for gpu in gpus if torch.cuda.get_device_capability(gpu)[0] < AMPERE]
    if wanted == "bf16" and old_cards:
        raise Refusal(f"{old_cards[0]} has no bf16", 'set `train.precision = "f32"`', "train.precision")
    if wanted == "auto":
        return "bf16" if on_gpu and not old_cards else "f32"
    return wanted
