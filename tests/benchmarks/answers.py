"""Times the reading of other tools' answers: `tripos show` on one file of each kind, at two sizes."""

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from data import measure


def csv_row(index: int, draw: random.Random) -> str:
    header = "" if index else "id,prediction,label\n"
    return f"{header}subject_{index % 57}/{index},{draw.choice('ABCD')},{'ABCD'[index % 4]}"


def json_row(index: int, draw: random.Random) -> str:
    return json.dumps({"id": f"q{index}", "logits": [draw.random() for _ in range(4)], "label": index % 4})


def harness_row(index: int, draw: random.Random) -> str:
    document = {"question": f"What did Ada buy on day {index}?", "choices": [f"{count} kites" for count in range(4)]}
    prompt = "Question: What did Bo buy?\nAnswer: a hat\n\n" * 25 + str(document["question"])
    scores = [-draw.random() for _ in range(4)]
    sample = {
        "doc_id": index,
        "doc": document,
        "target": "0",
        "arguments": [[prompt, f" {option}"] for option in document["choices"]],
        "filtered_resps": [[str(score), "False"] for score in scores],
        "acc": float(scores[0] == max(scores)),
    }
    return json.dumps(sample)


KINDS: dict[str, Callable[[int, random.Random], str]] = {
    "letters.csv": csv_row,
    "logits.jsonl": json_row,
    "harness.jsonl": harness_row,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tripos", type=Path, default=Path("target/release/tripos"), help="the binary")
    binary = parser.parse_args().tripos.resolve()
    with tempfile.TemporaryDirectory() as folder:
        for name, row in KINDS.items():
            for count in (10_000, 50_000):
                draw = random.Random(0)
                with Path(folder, name).open("w") as file:
                    file.writelines(row(index, draw) + "\n" for index in range(count))
                print(f"{name}, {count} rows: {measure(binary, Path(folder), 'show', name)}", flush=True)


if __name__ == "__main__":
    main()
