"""The command's JSON as DataFrames, with a column for each axis of the sweep."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ._command import Json

COMPARISON_COLUMNS = ["arm", "baseline", "set", "split", "difference", "low", "high", "p", "outcome", "verdict"]
EFFECT_COLUMNS = ["variant", "axis", "from", "to", "set", "split", "difference", "low", "high", "p", "outcome"]
STANDING_COLUMNS = ["arm", "accuracy", "low", "high", "best_rank", "worst_rank"]
SUSPECT_COLUMNS = ["id", "set", "suspicion", "reason", "key", "favoured", "correction"]
PREDICTION_COLUMNS = ["arm", "seed", "confirmation", "set", "id", "passage", "prediction", "label", "probabilities"]


def design(shown: Json, record: Json) -> pd.DataFrame:
    """What tells the arms apart, indexed by their names."""
    points = {arm["name"]: arm["point"] for arm in record["arms"]}
    rows = [
        {"arm": arm["name"], "arm_label": arm.get("label") or arm["name"], "variant": arm["variant"]}
        | {axis: _hashable(value) for axis, value in points.get(arm["name"], {}).items()}
        for arm in shown["arms"]
    ]
    return _frame(rows, ["arm", "arm_label", "variant"]).set_index("arm")


def arms(shown: Json, design: pd.DataFrame) -> pd.DataFrame:
    def row(arm: Json) -> Json:
        cells = {"arm": arm["name"], "seeds": arm["finished"], "chosen": arm["chosen"]}
        for split in ("dev", "test"):
            sets = arm.get(split) or {}
            pooled = sets.get("all", {})
            cells |= {split: pooled.get("mean"), f"{split}_sd": pooled.get("sd")}
            cells |= {f"{split}_{end}": value for end, value in _ends(pooled).items()}
            cells |= {f"{split}.{name}": figures["mean"] for name, figures in sets.items() if name != "all"}
        return cells

    frame = _frame(map(row, shown["arms"]), ["arm", "seeds", "dev", "test"])
    return _described(_with_accuracies(frame), design)


def trials(shown: Json, design: pd.DataFrame, confirm_seeds: list[int]) -> pd.DataFrame:
    def row(trial: Json) -> Json:
        cells = {key: trial[key] for key in ("arm", "seed", "status")}
        for split in ("dev", "test"):
            cells[split] = trial[split].get("accuracy")
            cells |= {f"{split}.{name}": accuracy for name, accuracy in trial[split].get("sets", {}).items()}
        confirmation = trial["seed"] in confirm_seeds
        return cells | {"confirmation": confirmation} | {key: trial[key] for key in ("steps", "error", "dir")}

    frame = _frame(map(row, shown["trials"]), ["arm", "seed", "status", "dev", "test"])
    return _described(_with_accuracies(frame), design)


def comparisons(rows: list[Json], design: pd.DataFrame) -> pd.DataFrame:
    def row(comparison: Json) -> Json:
        return _with_ends(comparison) | {key: comparison[key]["mean"] for key in ("arm_accuracy", "baseline_accuracy")}

    frame = _frame(map(row, rows), COMPARISON_COLUMNS)
    axes = design.drop(columns=["arm_label", "variant"])
    return _described(frame, design).join(axes.add_prefix("baseline."), on="baseline")


def effects(findings: Json) -> pd.DataFrame:
    return _frame(map(_with_ends, findings["effects"]), EFFECT_COLUMNS)


def predictions(files: Iterable[tuple[Json, Path]], design: pd.DataFrame) -> pd.DataFrame:
    """Each file comes with the cells that say whose it is."""
    # Not `read_json`, which would turn the id "007" into 7.
    rows = (whose | json.loads(line) for whose, path in files for line in path.read_bytes().splitlines())
    frame = _frame(rows, PREDICTION_COLUMNS).astype({"prediction": "Int64", "label": "Int64"})
    # No answer is a wrong one, but without a label nothing is.
    frame.insert(PREDICTION_COLUMNS.index("label") + 1, "correct", frame["prediction"].fillna(-1) == frame["label"])
    return _described(frame, design)


def standings(ranked: Json) -> pd.DataFrame:
    return _frame(map(_standing, ranked["ranking"]), STANDING_COLUMNS)


def standings_by_tag(ranked: Json) -> pd.DataFrame:
    first = ["tag", "value", "questions"]
    parts = ranked.get("by_tag", [])
    rows = ({key: part[key] for key in first} | _standing(own) for part in parts for own in part["ranking"])
    return _frame(rows, first + STANDING_COLUMNS)


def pairs(ranked: Json) -> pd.DataFrame:
    first = ["arm", "baseline", "difference", "low", "high", "p", "outcome"]
    return _frame(map(_with_ends, ranked["comparisons"]), first)


def changes(ranked: Json) -> pd.DataFrame:
    return _frame(ranked.get("corrections", {}).get("changed", []), ["arm", "baseline", "on", "before", "after"])


def suspects(review: Json) -> pd.DataFrame:
    def row(suspect: Json) -> Json:
        tags = {f"tags.{tag}": value for tag, value in suspect.get("tags", {}).items()}
        cells = {key: value for key, value in suspect.items() if key != "tags"}
        return cells | {"correction": "", "split": review["split"]} | tags

    return _frame(map(row, review["questions"]), SUSPECT_COLUMNS)


def _standing(standing: Json) -> Json:
    before = standing.get("before", {})
    earlier = {f"before.{key}": before[key] for key in ("accuracy", "best_rank", "worst_rank") if before}
    return {key: value for key, value in _with_ends(standing).items() if key != "before"} | earlier


def _frame(rows: Iterable[Json], first: list[str]) -> pd.DataFrame:
    """Has the `first` columns even without rows."""
    frame = pd.DataFrame(list(rows))
    if frame.empty:
        return pd.DataFrame(columns=first)
    return frame.reindex(columns=[*first, *(column for column in frame.columns if column not in first)])


def _with_accuracies(frame: pd.DataFrame) -> pd.DataFrame:
    """A column of nulls alone would not count as numbers."""
    return frame.astype({column: float for column in frame.columns if column.startswith(("dev", "test"))})


def _described(frame: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    own = [column for column in frame.columns if column != "arm" and column not in design.columns]
    return frame[["arm", *own]].join(design, on="arm")[["arm", *design.columns, *own]]


def _ends(figures: Json) -> Json:
    low, high = figures.get("interval") or (None, None)
    return {"low": low, "high": high}


def _with_ends(figures: Json) -> Json:
    return {key: value for key, value in figures.items() if key != "interval"} | _ends(figures)


def _hashable(value: Any) -> Any:
    """`groupby` takes no list or dict."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
