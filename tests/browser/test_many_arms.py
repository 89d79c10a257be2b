"""The report of a study with a clear win, a failed trial and more than eight arms."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from chromium import assert_nothing_is_cut_off, run_spec

LENGTHS = [16, 24, 32, 40, 48, 56, 64, 72, 80]
SPEC = f"""
name = "many"
compare.confirm_seeds = []
learner = {{ type = "command", script = "counter.py" }}
train = {{ epochs = 1, batch_size = 8, learning_rate = 0.3 }}
data.easy = {{ type = "generated", train = 16, dev = 20, test = 40 }}
data.hard = {{ type = "generated", level = 3, train = 16, dev = 20, test = 60 }}

[variants.first]
label = "Always A"
learner.settings.fault = "first"

[variants.reader]
sweep.axes."input.max_length" = {LENGTHS}

[variants.broken]
learner.settings.fault = "crash"
"""
FINISHED = ["Always A", *(f"reader (max_length={length})" for length in LENGTHS)]


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("many")
    shutil.copy(Path(__file__).parents[1] / "fixtures/counter.py", folder)
    return run_spec(folder, SPEC, status=1)


def found(page: Page) -> int:
    return int(page.locator("#count").inner_text().split()[0])


def test_the_verdict_names_the_winner_and_every_arm_is_shown_or_named(page: Page) -> None:
    verdict = page.locator(".verdict.better").first
    expect(verdict).to_contain_text("reader (max_length=16) is better than Always A on easy + hard test")
    expect(page.locator(".warning", has_text="broken").first).to_contain_text("failed")
    for place in ("[data-name=accuracy-test]", "[data-name=loss-train]", "#errors table", "article", "#settings"):
        text = page.locator(place).first.text_content() or ""
        assert [arm for arm in FINISHED if arm not in text] == [], place
    for place in ("[data-name=accuracy-test] [role=img]", "#errors", "#settings"):
        assert "broken has no finished trial" in page.locator(place).evaluate("one => one.outerHTML")


def test_any_arm_lists_the_questions_that_most_seeds_of_some_arm_get_wrong(page: Page, run: Path) -> None:
    seeds_right: list[dict[tuple[str, str], int]] = []
    for arm in json.loads((run / "run.json").read_text())["arms"][: len(FINISHED)]:
        seeds_right.append({})
        for link in arm["trials"]:
            lines = (run.parents[1] / "trials" / link["trial"] / "predictions/test.jsonl").read_text().splitlines()
            for row in map(json.loads, lines):
                key = row["set"], row["id"]
                seeds_right[-1][key] = seeds_right[-1].get(key, 0) + (row["prediction"] == row["label"])
    fewest = {key: min(arm[key] for arm in seeds_right) for key in seeds_right[0]}
    wrong = [key for key, count in fewest.items() if count < 2]
    assert found(page) == len(wrong)
    page.get_by_label("Right in").select_option(label="Always A")
    assert found(page) == sum(seeds_right[0][key] >= 2 for key in wrong)
    page.get_by_label("Wrong in").select_option(label="any seed")
    assert found(page) == sum(seeds_right[0][key] >= 2 and count < 3 for key, count in fewest.items())


def test_filters_hold_after_back_and_ignore_spaces_around_the_text(page: Page) -> None:
    everything = found(page)
    page.get_by_label("Text").fill("pen.")
    with_text = found(page)
    page.get_by_label("Text").fill(" pen. ")
    assert 0 < found(page) == with_text < everything
    page.locator("select[name=set]").select_option("hard")
    filtered = page.locator("#count").inner_text()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("select[name=set]")).to_have_value("hard")
    expect(page.locator("#count")).to_have_text(filtered)


def test_nothing_is_cut_off_at_three_widths_or_in_print(page: Page) -> None:
    assert_nothing_is_cut_off(page)
