"""The report of 30 arms that are files of answers, with a clear win and a clear loss."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from chromium import assert_nothing_is_cut_off, found, rows_of, run_spec, write_rows

QUESTIONS = range(80)
# For each seed, how many of the first questions it gets wrong.
MISTAKES = {"base": (40, 41), "loser": (70, 72), **{f"peer-{n}": (27 + n,) for n in range(27)}, "winner": (4, 5)}


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("many")
    spec = ['name = "many"']
    for name, parity in (("even", 0), ("odd", 1)):
        rows = (
            {"id": f"q{n}", "passage": f"{n}" + " so" * n, "question": f"Why {n}?", "options": list("wxyz")}
            | {"answer": "ABCD"[n // 2 % 4]}
            for n in QUESTIONS[parity::2]
        )
        write_rows(folder / f"{name}.jsonl", rows)
        spec.append(f'data.{name} = {{ type = "table", path = "{name}.jsonl", split = "test" }}')
    for arm, seeds in MISTAKES.items():
        rows = (
            {"id": f"q{n}", "seed": seed, "prediction": (n // 2 + (n < mistakes)) % 4}
            for seed, mistakes in enumerate(seeds)
            for n in QUESTIONS
        )
        write_rows(folder / f"{arm}.jsonl", rows)
        spec.append(f'variants.{arm}.learner = {{ type = "predictions", test = ["{arm}.jsonl"] }}')
    return run_spec(folder, "\n".join(spec))


def test_a_win_and_a_loss_look_different_and_the_rest_are_folded(page: Page) -> None:
    expect(page.locator("#headline")).to_contain_text("winner")
    better, worse = page.locator(".verdict.better"), page.locator(".verdict.worse")
    expect(better.first).to_contain_text(re.compile(r"winner.*even \+ odd"))
    expect(better.first).to_be_visible()
    expect(worse.last).to_contain_text("loser")
    colour = "one => getComputedStyle(one).borderLeftColor"
    assert len({one.first.evaluate(colour) for one in (better, worse, page.locator(".verdict.unclear"))}) == 3
    expect(page.locator(".verdict:visible")).to_have_count(8)
    verdicts = page.locator(".verdict").count()
    page.get_by_text(f"More verdicts ({verdicts - 8})").click()
    expect(page.locator(".verdict:visible")).to_have_count(verdicts)


def test_every_arm_is_in_the_table_and_what_shows_fewer_keeps_the_best_and_says_so(page: Page) -> None:
    assert [row["arm"] for row in rows_of(page.locator("#arms table"))] == list(MISTAKES)
    shown = [row["arm"] for row in rows_of(page.locator("article table").first)]
    assert shown == ["base", *(f"peer-{n}" for n in range(22)), "winner"]
    assert list(rows_of(page.locator("#settings table"))[0]) == ["", "learner.test"]
    for place in ("#arms figure", "#errors", "#settings"):
        expect(page.locator(place)).to_contain_text("24 of 30 arms")


def test_an_arm_is_wrong_or_right_where_most_of_its_seeds_are(page: Page) -> None:
    assert found(page) == 48
    page.get_by_label("Right in").select_option(label="winner")
    assert found(page) == 48 - 5
    page.get_by_label("Wrong in").select_option(label="base")
    assert found(page) == 40 - 5
    assert [row["arm"] for row in rows_of(page.locator("article table").first)[:2]] == ["base", "winner"]
    page.get_by_label("Right in").select_option("")
    page.get_by_label("Wrong in").select_option(label="winner")
    assert found(page) == 4


def test_filters_hold_after_back(page: Page) -> None:
    page.get_by_label("Search").fill("so")
    page.locator("select[name=set]").select_option("even")
    assert found(page) == 23
    filtered = page.locator("#count").inner_text()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("select[name=set]")).to_have_value("even")
    expect(page.locator("#count")).to_have_text(filtered)


def test_on_a_phone_each_value_stands_under_its_own_heading(page: Page) -> None:
    page.set_viewport_size({"width": 390, "height": 800})
    table = page.locator("#errors table", has_text="passage length")
    expect(table.locator("th:visible")).to_have_text(["passage length"])
    cells = table.locator("tr", has_text="winner").locator("td")
    headings = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell, '::before').content)")
    assert headings == ["none", *(f'"{first} to {first + 19} words"' for first in (1, 21, 41, 61))]


def test_nothing_is_cut_off_at_three_widths_or_in_print(page: Page) -> None:
    assert_nothing_is_cut_off(page)
