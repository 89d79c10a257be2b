"""Run Tripos studies from Python, and read their results as DataFrames.

>>> run = tripos.run("study.toml", jobs=2)
>>> run.trials.groupby("arm")["test"].mean()
"""

from ._binary import binary
from ._command import TriposError
from ._panel import Ranking, questions, rank
from ._run import Run, load
from ._study import TrialsFailedError, check, run

__all__ = ["Ranking", "Run", "TrialsFailedError", "TriposError", "binary", "check", "load", "questions", "rank", "run"]
