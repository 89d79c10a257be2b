"""The report of files of answers, with no run."""

from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from chromium import MARKUP, assert_nothing_is_cut_off, rows_of, tripos, write_rows


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Model m is wrong on its first 5m questions, each model in its own way. All of them dispute the last."""
    folder = tmp_path_factory.mktemp("ranking")
    numbers = range(100)
    asked = [{"id": f"q{n:02}", "question": f"{n}? {MARKUP}", "options": [f"{n} {o}" for o in "wxyz"]} for n in numbers]
    rows = [row | {"answer": "ABCD"[n % 4], "subject": ["art", MARKUP][n % 2]} for n, row in enumerate(asked)]
    write_rows(folder / "exam.jsonl", rows)
    names = [f"an-organisation_a-model-with-a-long-name-{model}.csv" for model in range(12)]
    for model, name in enumerate(names):
        shifts = [1 if n == 99 else (1 + model % 3) * (n < 5 * model) for n in numbers]
        answers = [f"q{n:02},{'ABCD'[(n + shift) % 4]}" for n, shift in enumerate(shifts)]
        (folder / name).write_text("\n".join(["id,prediction", *answers]))
    tripos(folder, "report", *names, "--data", "exam.jsonl", "--by", "subject")
    return folder


def test_the_headline_names_the_leader_and_the_contents_are_a_rankings(page: Page) -> None:
    expect(page.locator("#headline")).to_contain_text("a-model-with-a-long-name-0")
    links = page.locator("nav a").evaluate_all("links => links.map(link => link.hash)")
    assert links == ["#verdict", "#ranking", "#errors", "#browser", "#provenance"]


def test_a_card_claims_no_probabilities_or_seeds_for_files_that_have_none(page: Page) -> None:
    rows = rows_of(page.locator("article table").first)
    assert [list(row) for row in rows] == [["arm", "chose"]] * 12
    assert {row["chose"] for row in rows} == {"A"}


def test_the_most_disputed_key_comes_first(page: Page) -> None:
    first = page.locator("article").first
    expect(first).to_contain_text(f"99? {MARKUP}")
    expect(first).to_contain_text("12 of 12 models choose A, and none the key, D")
    page.select_option("select[name=order]", "")
    expect(first).to_contain_text("q00")


def test_nothing_is_cut_off(page: Page) -> None:
    expect(page.locator("#ranking figure")).to_have_count(2)
    assert_nothing_is_cut_off(page)
