"""A stored run."""

import html
import json
import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd

from . import _frames, _panel
from ._command import Json, call

ENSEMBLE = "ensemble"


def load(run: str | os.PathLike[str], *, runs: str | os.PathLike[str] | None = None) -> "Run":
    """Opens a run by its folder, or the latest by its study's name. One that is still training is seen as it is now."""
    shown = call("show", [run], {"runs": runs}).json()
    if "run" not in shown:
        raise ValueError(f"`{os.fspath(run)}` is an arm or a trial, not a run\nhint: name a study, or a run's folder")
    return Run(shown)


class Run:
    """The results of a study, from `run` or `load`. A notebook shows it as its report. Accuracies run from 0 to 1."""

    def __init__(self, shown: Json) -> None:
        self.name: str = shown["name"]
        # Absolute, so that they outlast a change of the working directory.
        self.path: Path = Path(shown["run"]).absolute()
        self.report: Path = self.path / "report.html"
        trials = [trial | {"dir": Path(trial["dir"]).absolute()} for trial in shown["trials"]]
        self._shown = shown | {"trials": trials}
        record = json.loads((self.path / "run.json").read_bytes())
        self._confirm_seeds: list[int] = record["compare"].get("confirm_seeds", [])
        self._design = _frames.design(shown, record)

    @property
    def arms(self) -> pd.DataFrame:
        """A row for each arm and the ensemble: mean accuracy over seeds, pooled and by set."""
        return _frames.arms(self._shown, self._design)

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each arm and seed, failed and pending ones included."""
        return _frames.trials(self._shown, self._design, self._confirm_seeds)

    @property
    def comparisons(self) -> pd.DataFrame:
        """A row for each pair of arms and set that the run compared. `difference` is arm minus baseline."""
        return _frames.comparisons(self._findings["comparisons"], self._design)

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each change along an axis of the sweep."""
        return _frames.effects(self._findings)

    @property
    def warnings(self) -> list[str]:
        """What else could have made the differences."""
        return list(self._findings["warnings"])

    def compare(self, **flags: object) -> pd.DataFrame:
        """Other comparisons than the spec's, by the flags of `tripos compare`; with a tag in `by`, on its values."""
        findings = call("compare", [self.path], flags).json()
        return _frames.comparisons(findings.get("by_tag") or findings["comparisons"], self._design)

    def rank(self, **flags: object) -> _panel.Ranking:
        """All its arms, as `tripos.rank` gives them."""
        return _panel.rank(self.path, **flags)

    def predictions(self, split: Literal["dev", "test"] = "test") -> pd.DataFrame:
        """A row for each arm, seed and question. It warns if some trials have not finished."""
        if split not in ("dev", "test"):
            raise ValueError(f"`{split}` has no predictions; expected `dev` or `test`")
        trials = self._shown["trials"]
        finished = [trial for trial in trials if trial["status"] in ("done", "collapsed")]
        if missing := len(trials) - len(finished):
            warnings.warn(f"{missing} of {len(trials)} trials failed or are pending, and are left out", stacklevel=2)
        folders = [(trial["arm"], trial["seed"], trial["dir"] / "predictions") for trial in finished]
        if ENSEMBLE in self._design.index:
            seeds = [seed["seed"] for seed in json.loads((self.path / "ensemble/ensemble.json").read_bytes())["seeds"]]
            folders += [(ENSEMBLE, seed, self.path / f"ensemble/seed-{seed}") for seed in seeds]
        files = [
            ({"arm": arm, "seed": seed, "confirmation": seed in self._confirm_seeds}, folder / f"{split}.jsonl")
            for arm, seed, folder in folders
        ]
        return _frames.predictions(files, self._design)

    @cached_property
    def _findings(self) -> Json:
        # The summary agrees with the report, and is there also for a run of one arm, which `compare` refuses.
        summary = self.path / "summary.json"
        if not summary.exists():
            return call("compare", [self.path], {}).json()
        findings: Json = json.loads(summary.read_bytes())
        return findings

    def __repr__(self) -> str:
        return f"<tripos.Run {self.path}: {self._shown['state']}>"

    def _repr_html_(self) -> str | None:
        if not self.report.exists():
            return None
        # Links within the page would otherwise lead to the notebook's address.
        page = self.report.read_text(encoding="utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
        # The sandbox keeps the report's script and the notebook apart.
        return (
            f'<iframe title="{html.escape(self.name)}" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(page)}"></iframe>'
        )
