"""The report of files of answers, with no run."""

import json
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from chromium import BINARY, assert_nothing_is_cut_off

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Model m is wrong on its first 5m questions, each model in its own way. All of them dispute the last."""
    folder = tmp_path_factory.mktemp("ranking")
    numbers = range(100)
    asked = [{"id": f"q{n:02}", "question": f"{n}? {MARKUP}", "options": [f"{n} {o}" for o in "wxyz"]} for n in numbers]
    rows = [row | {"answer": "ABCD"[n % 4], "subject": ["art", MARKUP][n % 2]} for n, row in enumerate(asked)]
    (folder / "exam.jsonl").write_text("\n".join(map(json.dumps, rows)))
    names = [f"an-organisation_a-model-with-a-long-name-{model}.csv" for model in range(12)]
    for model, name in enumerate(names):
        shifts = [1 if n == 99 else (1 + model % 3) * (n < 5 * model) for n in numbers]
        answers = [f"q{n:02},{'ABCD'[(n + shift) % 4]}" for n, shift in enumerate(shifts)]
        (folder / name).write_text("\n".join(["id,prediction", *answers]))
    subprocess.run([BINARY, "report", *names, "--data", "exam.jsonl", "--by", "subject"], cwd=folder, check=True)
    return folder


def test_the_most_disputed_key_comes_first(page: Page) -> None:
    first = page.locator("article").first
    expect(first).to_contain_text(f"99? {MARKUP}")
    expect(first).to_contain_text("12 of 12 models choose A, and none the key, D")
    page.select_option("select[name=order]", "")
    expect(first).to_contain_text("q00")


def test_nothing_is_cut_off(page: Page) -> None:
    expect(page.locator("#ranking figure")).to_have_count(2)
    assert_nothing_is_cut_off(page)
