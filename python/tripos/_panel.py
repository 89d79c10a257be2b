"""Many models' answers to the same questions: their ranking, and the questions that they dispute."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from . import _frames
from ._command import Json, call

Side = str | os.PathLike[str]


@dataclass(frozen=True)
class Ranking:
    """From `rank`. A notebook shows it as its `arms`. Accuracies run from 0 to 1."""

    arms: pd.DataFrame
    comparisons: pd.DataFrame
    by_tag: pd.DataFrame
    changed: pd.DataFrame
    warnings: list[str]

    def _repr_html_(self) -> str:
        return self.arms.to_html()


def rank(*sides: Side | Iterable[Side], **flags: object) -> Ranking:
    """Ranks files or folders of answers, arms, or all the arms of runs.

    `flags` are those of `tripos compare`, such as `data="questions.jsonl"` or `by="subject"`. `corrections` is a
    sheet's path, or a DataFrame with the columns `id` and `correction`.
    """
    ranked = _call("compare", sides, flags | {"rank": True})
    return Ranking(
        arms=_frames.standings(ranked),
        comparisons=_frames.pairs(ranked),
        by_tag=_frames.standings_by_tag(ranked),
        changed=_frames.changes(ranked),
        warnings=ranked["warnings"],
    )


def questions(*sides: Side | Iterable[Side], **flags: object) -> pd.DataFrame:
    """The questions to review, most suspect first, with an empty column `correction`. It warns of a weak panel.

    `flags` are those of `tripos questions`.
    """
    review = _call("questions", sides, flags)
    for warning in review["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return _frames.suspects(review)


def _call(command: str, sides: Iterable[Side | Iterable[Side]], flags: Mapping[str, object]) -> Json:
    targets = [side for given in sides for side in ([given] if isinstance(given, str | os.PathLike) else given)]
    if not targets:
        raise ValueError("there are no sides\nhint: name files of answers, or a run")
    corrections = flags.get("corrections")
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(corrections, pd.DataFrame):
            sheet = Path(folder, "corrections.csv")
            corrections.to_csv(sheet, index=False)
            flags = {**flags, "corrections": sheet}
        return call(command, targets, flags).json()
