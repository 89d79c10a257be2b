"""Turns a dict, and the tables in it, into the files that the command reads."""

import hashlib
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

# No study's name starts with a dot, so this is never a run's folder.
FOLDER = ".python"

# The keys whose text is a path. The file does not lie in the working directory, so they are made absolute.
PATH_KEYS = {"extends", "path", "train", "dev", "test", "script", "files", "wordnet", "synonyms"}

DEV_NAMES = {"validation", "valid", "val"}


def write(spec: Mapping[str, Any], runs: Path) -> Path:
    """The files stay, so that the spec which a run stores can be run again."""
    folder = runs.absolute() / FOLDER
    return _keep(tomli_w.dumps(_plain(spec, (), folder)), folder, ".toml")


def _plain(value: Any, keys: tuple[str, ...], folder: Path) -> Any:
    """The value as TOML can hold it. `keys` lead to it from the top of the spec."""
    if _is_set(keys):
        value = _as_set(value)
    if _is_table(value):
        return str(_keep(_json_lines(value), folder, ".jsonl"))
    if isinstance(value, Mapping):
        given = {str(key): item for key, item in value.items() if item is not None}
        # A sweep's axis is a dotted key.
        split = keys[-1:] == ("axes",)
        return {
            key: _plain(item, (*keys, *(key.split(".") if split else [key])), folder) for key, item in given.items()
        }
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _is_path(value, keys)):
        return str(Path(os.path.expanduser(value)).absolute())
    if isinstance(value, list | tuple | range):
        return [_plain(item, keys, folder) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return _plain(value.tolist(), keys, folder)
    if isinstance(value, str | int | float):
        return value
    raise TypeError(f"`{'.'.join(keys)}` holds a {type(value).__name__}, which a spec cannot")


def _within_arm(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Without the variant or sweep that they lie in."""
    keys = keys[2:] if keys[:1] == ("variants",) else keys
    return keys[2:] if keys[:2] == ("sweep", "axes") else keys


def _is_set(keys: tuple[str, ...]) -> bool:
    keys = _within_arm(keys)
    return len(keys) == 2 and keys[0] == "data"


def _is_path(text: str, keys: tuple[str, ...]) -> bool:
    keys = tuple(key for key in _within_arm(keys) if not key.isdigit())
    if not keys or keys[:2] == ("learner", "settings"):
        return False
    # It holds a folder, or a name on the hub.
    if keys[-1] == "pretrained":
        return text.startswith(".") or os.path.exists(text)
    return keys[-1] in PATH_KEYS


def _is_table(value: object) -> bool:
    # By its method, so that `datasets` need not be installed.
    return isinstance(value, pd.DataFrame) or (hasattr(value, "to_pandas") and not isinstance(value, Mapping))


def _is_splits(value: object) -> bool:
    """A `DatasetDict`, or a dict like one."""
    return isinstance(value, Mapping) and bool(value) and "path" not in value and all(map(_is_table, value.values()))


def _as_set(value: Any) -> Any:
    """Spells out a set whose questions are in memory."""
    if _is_table(value) or _is_splits(value):
        value = {"path": value}
    path = value.get("path") if isinstance(value, Mapping) else None
    if _is_splits(path):
        return {"type": "table", **value, "path": _by_split(value["path"])}
    return {"type": "table", **value} if _is_table(path) else value


def _by_split(tables: Mapping[str, Any]) -> dict[str, Any]:
    named = {"dev" if str(name) in DEV_NAMES else str(name): table for name, table in tables.items()}
    if len(named) < len(tables) or not named.keys() <= {"train", "dev", "test"}:
        raise ValueError(
            f"the splits are {', '.join(map(str, tables))}, and a set has train, dev (or validation) and test\n"
            'hint: choose them, as in {"train": tables["..."], "test": tables["..."]}'
        )
    return named


def _json_lines(table: Any) -> str:
    frame: pd.DataFrame = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    # A named index is a column that was set aside, most often the id.
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    return frame.to_json(
        orient="records", lines=True, force_ascii=False, double_precision=15, date_format="iso", default_handler=str
    )


def _keep(text: str, folder: Path, suffix: str) -> Path:
    """Named for its content and written whole, so that calls share it, also at the same time."""
    content = text.encode()
    path = folder / (hashlib.sha256(content).hexdigest()[:20] + suffix)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path
