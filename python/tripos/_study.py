"""Checks and runs a spec."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _machine, _spec
from ._command import Json, Reply, TriposError, call
from ._run import Run, load

Spec = str | os.PathLike[str] | Mapping[str, Any]

MOST_QUOTED = 3


class TrialsFailedError(TriposError):
    """Some trials failed. `run` holds the others' results."""

    run: Run


def run(spec: Spec, **flags: object) -> Run:
    """Trains what is not stored yet, and compares the arms.

    `spec` is a TOML file, or a dict with the same keys. In a dict, paths are relative to the working directory, and a
    DataFrame, `Dataset` or `DatasetDict` may stand for a set or its `path`. `flags` are those of `tripos run`, such as
    `jobs=2`, `fresh=True` or `set=["train.epochs=1"]`.

    Raises `TrialsFailedError` if a trial fails, and `TriposError` for any other error of the command.
    """
    reply = _call("run", spec, flags)
    if reply.status == 1 and reply.stdout:
        raise _failure(load(json.loads(reply.stdout)["run"]))
    return load(reply.json()["run"])


def check(spec: Spec, **flags: object) -> Json:
    """Raises `TriposError` with every problem that `run` would meet before training, or else counts the work."""
    return _call("check", spec, flags).json()


def _call(command: str, spec: Spec, flags: Mapping[str, object]) -> Reply:
    path = _spec.write(spec, _machine.runs_folder(flags)) if isinstance(spec, Mapping) else spec
    return call(command, [path], _machine.with_python(flags))


def _failure(stored: Run) -> TrialsFailedError:
    trials = stored.trials
    failed = trials[trials["status"] == "failed"].to_dict("records")
    parts = [f"{len(failed)} of {len(trials)} trials failed in {stored.path}"]
    parts += [f"{trial['arm']}, seed {trial['seed']}:\n{trial['error']}" for trial in failed[:MOST_QUOTED]]
    parts += ["hint: this exception's `run` has every trial; running the spec again retries those that failed"]
    error = TrialsFailedError("\n\n".join(parts))
    error.run = stored
    return error
