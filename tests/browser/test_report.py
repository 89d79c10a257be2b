"""The report of a small study of BERT, with markup in its names and passages."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import Page, expect

from chromium import assert_nothing_is_cut_off, run_spec

MARKUP = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script> &amp; <!--"
SPEC = f"""
name = "page"
seeds = [1, 2]
compare.confirm_seeds = []
keep_weights = "none"
model = {{ pretrained = "google/bert_uncased_L-2_H-128_A-2", freeze_embeddings = true }}
train = {{ epochs = 1, batch_size = 8 }}
data.easy = {{ type = "generated", train = 16, dev = 20, test = 30 }}
data.hard = {{ type = "generated", level = 3, train = 16, dev = 20, test = 30 }}
data.own = {{ type = "race", path = "own", split = "test" }}
ensemble.type = "uniform"

[variants.mixed]
sweep.axes = {{ "train.learning_rate" = [1e-4, 1e-3] }}

[variants.'{MARKUP}']
curriculum = {{ type = "staged", stages = [{{ sets = ["easy"] }}, {{ sets = ["hard"] }}] }}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("report")
    (folder / "own").mkdir()
    # One question with two different answers, so that every model gets one wrong.
    record = {"article": MARKUP, "questions": [MARKUP] * 2, "options": [[MARKUP, "no"]] * 2, "answers": ["A", "B"]}
    (folder / "own/1.txt").write_text(json.dumps(record))
    return run_spec(folder, SPEC)


def test_the_verdict_comes_first_and_every_section_is_there(page: Page, run: Path) -> None:
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections == ["verdict", "arms", "sweeps", "training", "ensemble", "errors", "settings", "provenance"]
    rows = json.loads((run / "summary.json").read_text())["comparisons"]
    verdict = next(row["verdict"] for row in rows if row["set"] == "easy + hard")
    expect(page.locator(".verdict").first).to_have_text(verdict)
    expect(page.locator(".verdict").first).to_be_in_viewport()


def test_markup_in_names_and_passages_stays_text(page: Page) -> None:
    page.get_by_label("Text").fill("onerror")
    for part in (".passage", ".asked"):
        expect(page.locator(f"article {part}").first).to_have_text(MARKUP)
    expect(page.locator("#arms td", has_text=MARKUP)).to_have_count(1)
    assert page.evaluate("[window.ran ?? null, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_the_browser_finds_the_errors_that_the_predictions_hold(page: Page, run: Path) -> None:
    seeds = [(run / f"ensemble/seed-{seed}/test.jsonl").read_text().splitlines() for seed in (1, 2)]
    rows = [[row for row in map(json.loads, lines) if row["set"] == "hard"] for lines in seeds]
    wrong = set.intersection(*({row["id"] for row in seed if row["prediction"] != row["label"]} for seed in rows))
    assert len(wrong) > 8
    page.get_by_label("Wrong in").select_option(label="ensemble")
    page.locator("select[name=set]").select_option("hard")
    expect(page.locator("article")).to_have_count(8)
    page.get_by_role("button", name="Show more").click()
    assert {facts.split(" · ")[1] for facts in page.locator("article p.note").all_inner_texts()} == wrong
    page.get_by_label("Right in").select_option(label="ensemble")
    expect(page.locator("article")).to_have_count(0)


def test_a_figure_is_saved_as_an_svg_that_stands_alone(page: Page) -> None:
    with page.expect_download() as download:
        page.locator("figure[data-name=loss-train]").get_by_text("Save as SVG").click()
    assert download.value.suggested_filename == "page-v0001-loss-train.svg"
    texts = [text.strip() for text in ElementTree.parse(download.value.path()).getroot().itertext()]
    assert "Training loss" in texts
    assert any(text.startswith("mixed (learning_rate=") for text in texts)


def test_long_names_are_not_cut_off(page: Page) -> None:
    assert_nothing_is_cut_off(page)
