"""Small questions and specs."""

from pathlib import Path
from typing import Any

import pandas as pd

PICKER = Path(__file__).with_name("picker.py")
MARKUP = "\"'></iframe><script>top.ran=window.ran=1</script> &amp; 北京"


def questions(count: int, start: int = 0) -> pd.DataFrame:
    """The first option is right for three in four, and the second for the rest."""
    numbers = range(start, start + count)
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in numbers],
            "passage": [f"Zoë {number} bought\nthing {number}. {MARKUP}" for number in numbers],
            "question": "What did Zoë buy?",
            "options": [[f"thing {number}", "None", "a hat"] for number in numbers],
            "answer": [int(number % 4 == 3) for number in numbers],
        }
    )


def splits() -> dict[str, pd.DataFrame]:
    return {"train": questions(16), "dev": questions(8, start=16), "test": questions(12, start=24)}


def unshuffled(tables: object) -> dict[str, Any]:
    """The picker goes by position, which a shuffle would take from it."""
    return {"path": tables, "shuffle_options": False}


def study(**changes: Any) -> dict[str, Any]:
    return {
        "name": "picks",
        "seeds": [1],
        "compare": {"confirm_seeds": []},
        "data": {"own": unshuffled(splits())},
        "learner": {"type": "command", "script": PICKER},
        "train": {"epochs": 1, "batch_size": 8},
    } | changes
