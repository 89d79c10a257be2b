"""Dicts and DataFrames as input."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tripos
from studies import PICKER, questions, splits, study
from tripos._spec import PATH_KEYS


def test_stored_spec_runs_again_from_another_folder_and_after_gc(monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copy(PICKER, "mine.py")
    questions(8, start=50).to_csv("more.csv", index=False)
    Path("base.toml").write_text("seeds = [7]")
    spec = study(extends="base.toml", learner={"type": "command", "script": "mine.py"})
    del spec["seeds"]
    spec["data"]["more"] = {"type": "table", "path": "more.csv", "split": "test", "answers": "from_0"}
    run = tripos.run(spec, runs="kept")
    assert {path.name for path in Path().iterdir()} == {"base.toml", "kept", "mine.py", "more.csv"}

    runs = Path("kept").absolute()
    subprocess.run([tripos.binary(), "gc", "--yes", "--runs", runs], check=True)
    monkeypatch.chdir("kept")
    again = tripos.run(run.path / "spec.toml", runs=runs)
    assert again.trials["seed"].tolist() == [7]
    assert again.predictions().equals(run.predictions())
    assert again.trials["dir"].equals(run.trials["dir"])


def test_every_path_of_the_command_is_known_as_one() -> None:
    sources = (Path(__file__).parents[2] / "src").rglob("*.rs")
    field = re.compile(r"^ +(?:pub )?(\w+): (?:Option<|Vec<)?(?:SpecPath|Location)>?,$", re.MULTILINE)
    keys = {key for source in sources for key in field.findall(source.read_text(encoding="utf-8"))}
    assert "script" in keys
    assert keys <= PATH_KEYS | {"pretrained"}


def test_learners_own_settings_are_not_taken_for_paths() -> None:
    settings = {"path": "shortest", "widths": np.array([1, 2]), "rate": np.float32(0.5), "unset": None}
    run = tripos.run(study(seeds=range(1), learner={"type": "command", "script": PICKER, "settings": settings}))
    stored = json.loads((run.trials["dir"][0] / "trial.json").read_bytes())["settings"]["learner"]["settings"]
    assert stored == {"path": "shortest", "widths": [1, 2], "rate": 0.5}


def test_frame_keeps_its_ids_and_unknown_answers() -> None:
    tables = splits()
    test = tables["test"].set_index("id")
    tables["test"] = test.assign(answer=test["answer"].where(test.index != "024"))
    rows = tripos.run(study(data={"own": tables})).predictions().set_index("id").sort_index()
    assert rows.index.tolist() == test.index.tolist()
    assert rows["label"].iloc[1:].tolist() == test["answer"].iloc[1:].tolist()
    assert rows["correct"].isna().tolist() == [True] + [False] * 11


def test_one_frame_is_split_and_stored_once() -> None:
    spec = study(data={"own": {"path": questions(40), "split": {"dev": 0.25, "test": 0.25}}})
    assert tripos.check(spec)["cached"] == 0
    assert len(tripos.run(spec).predictions("dev")) == 10
    assert tripos.check(spec)["cached"] == 1
    assert sorted(path.suffix for path in Path("runs/.python").iterdir()) == [".jsonl", ".toml"]


def test_wrong_input_says_what_and_where() -> None:
    with pytest.raises(tripos.TriposError, match=r"(?s)^unknown key `epoch`.*did you mean `epochs`") as raised:
        tripos.run(study(train={"epoch": 1}))
    assert raised.value.status == 2
    with pytest.raises(tripos.TriposError, match=r"(?s)--job.*--jobs"):
        tripos.run(study(), job=2)
    with pytest.raises(TypeError, match="`seeds` holds a set"):
        tripos.run(study(seeds={1, 2}))
    with pytest.raises(ValueError, match="the splits are train, holdout"):
        tripos.run(study(data={"own": {"train": questions(4), "holdout": questions(4)}}))


@pytest.mark.parametrize("named_by", [None, "flag", "variable", "file"])
def test_learners_run_in_this_python_unless_another_is_named(
    named_by: str | None, monkeypatch: pytest.MonkeyPatch
) -> None:
    other = Path("other-python").absolute()
    other.symlink_to(Path(sys.executable).resolve())
    if named_by == "variable":
        monkeypatch.setenv("TRIPOS_PYTHON", str(other))
    if named_by == "file":
        Path("tripos.toml").write_text(f"python = '{other}'")
    run = tripos.run(study(), python=other if named_by == "flag" else None)
    versions = json.loads((run.trials["dir"][0] / "trial.json").read_bytes())["machine"]["versions"]
    assert versions["executable"] == (str(other) if named_by else sys.executable)
