import json
import shutil
from pathlib import Path

import pytest

from checks import DATA


@pytest.fixture
def race(tmp_path: Path) -> Path:
    """A few passages of RACE-middle or, without RACE, passages of uneven length with awkward text."""
    for split, count in (("train", 30), ("dev", 2), ("test", 2)):
        folder = tmp_path / "race" / split
        folder.mkdir(parents=True)
        if DATA:
            for path in sorted(Path(DATA, "RACE", split, "middle").iterdir())[:count]:
                shutil.copy(path, folder)
            continue
        for index in range(count):
            record = {
                "article": f"Zoë paid ${index}.50 at the café. [SEP] <s>\n" + "It didn't rain in 北京.  " * (3 * index),
                "questions": ["What did Zoë pay?", "It was  _  .", "Where?"],
                "options": [[f"${index}.50", "Nothing", "a very great deal", " two"]] * 3,
                "answers": ["A", "BCD"[index % 3], "D"],
            }
            (folder / f"{index}.txt").write_text(json.dumps(record))
    return tmp_path / "race"
