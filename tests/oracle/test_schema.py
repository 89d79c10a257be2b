"""The JSON Schema, as a validator that shares no code with Tripos reads it."""

import json
import os
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from reference import tripos

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("TRIPOS_BINARY", "target/release/tripos"))


@pytest.fixture(scope="module")
def validator() -> Draft7Validator:
    schema = json.loads(tripos(BINARY, "schema"))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_every_spec_and_every_example_of_the_manual_fits(validator: Draft7Validator) -> None:
    texts = [path.read_text() for path in [*ROOT.glob("experiments/**/*.toml"), ROOT / "plugins/python/study.toml"]]
    for page in ["README.md", "docs/spec.md", "docs/data.md", "docs/plugins.md", "docs/fine-tuning.md"]:
        texts += [block.split("```")[0] for block in (ROOT / page).read_text().split("```toml\n")[1:]]
    # The built-in schema doesn't know the example plugin's head.
    texts = [text for text in texts if '"channel"' not in text]
    specs = [spec for spec in map(tomllib.loads, texts) if "dependencies" not in spec]
    assert len(specs) > 18
    for spec in specs:
        validator.validate(spec)


@pytest.mark.parametrize(
    "wrong",
    [
        "model.freeze_layer = 1",
        "model.head = 'dnc'",
        "model.head = { type = 'aoa', layers = 2 }",
        "train.warmup = 2",
        "data.own = { type = 'race', limit = { training = 5 } }",
        "variants.a.curriculum = { type = 'competence', difficulty = 'hard' }",
        "jobs = 2",
    ],
)
def test_a_mistake_does_not_fit(validator: Draft7Validator, wrong: str) -> None:
    assert not validator.is_valid(tomllib.loads(wrong))
