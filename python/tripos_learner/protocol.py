"""The learner's side of the protocol: calls come on stdin, and replies go to file descriptor 3."""

import json
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

PROTOCOL = 1
REPLIES = 3


class Refusal(Exception):
    """Tells the user what is wrong, without a traceback. `key` names the key of the spec that is to blame."""

    def __init__(self, message: str, hint: str | None = None, key: str | None = None) -> None:
        super().__init__(message)
        self.reply = {"error": message, "hint": hint, "key": key}


@dataclass(frozen=True)
class Question:
    set: str
    id: str
    passage_id: str
    passage: str
    question: str
    options: list[str]


@dataclass(frozen=True)
class Lesson(Question):
    target: int
    weight: float


@dataclass(frozen=True)
class Step:
    lessons: list[Lesson]
    learning_rate: float
    weight_decay: float
    reset_optimizer: bool
    seed: int


@dataclass(frozen=True)
class Setup:
    settings: dict[str, Any]
    """The table `learner.settings`."""
    spec: dict[str, Any]
    """The keys of the spec that a learner may apply, such as `input.max_length`."""
    machine: dict[str, Any]
    trains: bool
    seed: int


class Learner(ABC):
    reads: ClassVar[Sequence[str]] = ()
    """The keys of `Setup.spec` that it applies. No other is recorded or hashed."""

    batch_size: ClassVar[int | None] = None
    """How many questions it is asked at once, up to 64. By default one if it only answers, so a failure loses none."""

    @classmethod
    def check(cls, setup: Setup) -> dict[str, Any]:
        """Runs before any training. Raise a `Refusal` for settings that cannot be honoured."""
        return {"reads": list(cls.reads)}

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def describe(self) -> dict[str, Any]:
        """The `device` and `versions` that the trial records."""
        return {}

    @abstractmethod
    def probabilities(self, questions: list[Question]) -> Sequence[Sequence[float] | None]:
        """One row for each question, with dropout off. None is no answer, which counts as wrong."""

    def step(self, step: Step) -> dict[str, float]:
        """Takes one optimiser step. Returns its `loss` and, if known, `gradient_norm` and `tokens`.

        A learner without it only answers, and needs neither `save` nor `restore`."""
        raise NotImplementedError

    def is_truncated(self, question: Question) -> bool:
        return False

    def save(self, folder: Path, everything: bool) -> None:
        """Writes the weights and, with `everything`, all else that the next step depends on."""
        raise Refusal("the learner has `step`, and no `save`")

    def restore(self, folder: Path) -> None:
        """Reads whichever of the two `save` wrote."""
        raise Refusal("the learner has `step`, and no `restore`")


def serve(kind: type[Learner]) -> None:
    """Answers Tripos's calls until it has no more."""
    try:
        replies = os.fdopen(REPLIES, "w", encoding="utf-8")
    except OSError:
        raise SystemExit(
            'Tripos starts this program: name it in a spec, as `learner = { type = "command", ... }`'
        ) from None
    os.set_inheritable(REPLIES, False)
    # Code that reads stdin must not swallow a call.
    calls = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A scheduler signals every process of a job, and Tripos still needs this one to save its state.
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)

    trains = kind.step is not Learner.step
    learner: Any = None
    for line in calls:
        call = json.loads(line)
        try:
            if call["call"] == "check":
                reply = {"protocol": PROTOCOL, "trains": trains, **kind.check(setup_of(call))}
            elif call["call"] == "start":
                learner = kind(setup_of(call))
                batch_size = kind.batch_size or (None if trains else 1)
                reply = {"protocol": PROTOCOL, "batch_size": batch_size, **learner.describe()}
            else:
                reply = answer(learner, call)
        except Refusal as refusal:
            reply = refusal.reply
        print(json.dumps(reply, default=float), file=replies, flush=True)


def setup_of(call: dict[str, Any]) -> Setup:
    return Setup(call["settings"], call["spec"], call["machine"], call["trains"], call.get("seed", 0))


def fields_of(kind: Any, row: dict[str, Any]) -> dict[str, Any]:
    """A later release may send more fields than this one knows."""
    return {name: row[name] for name in kind.__dataclass_fields__}


def answer(learner: Learner, call: dict[str, Any]) -> dict[str, Any]:
    if call["call"] == "step":
        lessons = [Lesson(**fields_of(Lesson, lesson)) for lesson in call["lessons"]]
        return learner.step(Step(**fields_of(Step, call | {"lessons": lessons})))
    if call["call"] == "probabilities":
        questions = [Question(**fields_of(Question, question)) for question in call["questions"]]
        rows = learner.probabilities(questions)
        return {"probabilities": rows, "truncated": [learner.is_truncated(question) for question in questions]}
    if call["call"] == "save":
        learner.save(Path(call["folder"]), call["everything"])
    elif call["call"] == "restore":
        learner.restore(Path(call["folder"]))
    else:
        raise Refusal(f"the call `{call['call']}` is unknown to this helper")
    return {}
