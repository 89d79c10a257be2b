"""The report of a scripted study: a sweep, stages, failed trials, an ensemble, an audit, and markup in its names."""

import contextlib
import json
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import Page, expect

from chromium import BINARY, MARKUP, RUN, assert_nothing_is_cut_off, found, rows_of, run_spec, tripos

SPEC = f"""
name = "page"
seeds = [1, 2]
compare.confirm_seeds = []
learner = {{ type = "command", script = "counter.py" }}
train = {{ epochs = 1, batch_size = 8, learning_rate = 0.3 }}
data.easy = {{ type = "generated", train = 16, dev = 20, test = 30 }}
data.hard = {{ type = "generated", level = 3, train = 24, dev = 20, test = 30 }}
data.own = {{ type = "race", path = "own", split = "test" }}
ensemble = {{ type = "uniform", members = ["first", "mixed"] }}

[variants.first]
learner.settings.fault = "first"

[variants.mixed]
sweep.axes = {{ "train.learning_rate" = [1e-4, 1e-2, 1.0] }}

[variants.'{MARKUP}']
curriculum = {{ type = "staged", stages = [{{ sets = ["easy"] }}, {{ sets = ["hard"] }}] }}

[variants.broken]
learner.settings.fault = "crash"
"""
# Each text against what lies behind it, by the measure of WCAG.
LOWEST_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = colours => {
        for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(part => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = one => one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : [];
    const ratios = [...document.querySelectorAll("h1, p, a, td, th, dt, li, span, mark, pre")].map(one => {
        const ratio = luminance([getComputedStyle(one).color]) / luminance(behind(one));
        return Math.max(ratio, 1 / ratio);
    });
    return Math.min(...ratios);
}"""


@pytest.fixture(scope="module")
def study(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("report")
    shutil.copy(Path(__file__).parents[1] / "fixtures/counter.py", folder)
    (folder / "own").mkdir()
    # One question with two different answers, so that every model gets one wrong.
    record = {"article": MARKUP, "questions": [MARKUP] * 2, "options": [[MARKUP, "no"]] * 2, "answers": ["A", "B"]}
    (folder / "own/1.txt").write_text(json.dumps(record))
    run_spec(folder, SPEC, status=1)
    tripos(folder, "audit", "page:first", "--runs", "runs")
    return folder


@pytest.fixture
def run(study: Path) -> Path:
    return study / "runs/page/v0001"


def test_the_headline_comes_first_and_the_contents_lead_to_every_section(page: Page) -> None:
    expect(page.locator("p").first).to_have_id("headline")
    expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
    expect(page.locator("#headline")).to_contain_text("mixed")
    expect(page.locator("#unfinished")).to_have_count(0)
    places = ["verdict", "arms", "audit", "sweeps", "training", "ensemble", "errors", "browser", "settings"]
    links = page.locator("nav a").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert links == [*places, "provenance"]
    page.get_by_role("link", name="What differs between arms").click()
    expect(page.locator("#settings h2")).to_be_in_viewport()


def test_it_follows_dark_mode_and_prints_light_and_is_legible_in_both(page: Page) -> None:
    page.get_by_label("Search").fill("the")
    background = "getComputedStyle(document.body).backgroundColor"
    white = "rgb(255, 255, 255)"
    assert page.evaluate(background) == white
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != white
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    page.emulate_media(color_scheme="dark", media="print")
    assert page.evaluate(background) == white


def test_failed_trials_are_told_and_their_arm_is_named_wherever_it_is_missing(page: Page) -> None:
    expect(page.locator(".warning", has_text="broken").first).to_contain_text("Failed trials")
    expect(page.locator("#arms tr", has_text="broken")).to_contain_text("2 failed")
    for place in ("#arms", "#errors", "#settings"):
        assert "broken has no finished trial" in page.locator(place).evaluate("one => one.outerHTML")
    trials = rows_of(page.locator("#provenance table"))
    assert [trial["arm"] for trial in trials if trial["status"] == "failed"] == ["broken"] * 2


def test_the_audit_shows_an_arm_that_answers_by_position(page: Page) -> None:
    [row] = rows_of(page.locator("#audit table"))
    assert (row["arm"], row["changed by order"], row["rotated"]) == ("first", "100.0", row["chance"])


def test_a_wide_sweep_has_a_log_axis_with_evenly_spaced_powers(page: Page) -> None:
    figure = page.locator("#sweeps figure").first
    expect(figure).to_contain_text("log scale")
    middle = "label => { const box = label.getBoundingClientRect(); return box.x + box.width / 2; }"
    places = {}
    for label in figure.locator("text").all():
        with contextlib.suppress(ValueError):
            places[float(label.text_content() or "")] = label.evaluate(middle)
    assert places[1e-2] - places[1e-4] == pytest.approx(places[1] - places[1e-2], abs=3)


def test_stages_are_given_with_their_steps(page: Page) -> None:
    expect(page.locator("#settings table")).to_contain_text("easy (steps 1 to 2), then hard (steps 3 to 5)")


def test_markup_in_names_and_passages_stays_text(page: Page) -> None:
    page.get_by_label("Search").fill("onerror <img")
    for part in (".passage", ".asked"):
        expect(page.locator(f"article {part}").first).to_have_text(MARKUP)
    expect(page.locator(".asked").first.locator("mark")).to_have_text(["<img", "onerror"])
    expect(page.locator("#arms td", has_text=MARKUP)).to_have_count(1)
    assert page.evaluate("[window.ran ?? null, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_the_browser_finds_the_errors_that_the_predictions_hold(page: Page, run: Path) -> None:
    seeds = [(run / f"ensemble/seed-{seed}/test.jsonl").read_text().splitlines() for seed in (1, 2)]
    rows = [[row for row in map(json.loads, lines) if row["set"] == "hard"] for lines in seeds]
    wrong = set.intersection(*({row["id"] for row in seed if row["prediction"] != row["label"]} for seed in rows))
    assert len(wrong) > 8
    assert f"of the {found(page)} " not in page.locator("#count").inner_text()
    page.get_by_label("Wrong in").select_option(label="any seed")
    assert f"of the {found(page)} " in page.locator("#count").inner_text()
    page.get_by_label("Wrong in").select_option(label="ensemble")
    page.locator("select[name=set]").select_option("hard")
    expect(page.locator("article")).to_have_count(8)
    page.get_by_role("button", name="Show more").click()
    assert {facts.split(" · ")[1] for facts in page.locator("article .facts").all_inner_texts()} == wrong
    page.get_by_label("Right in").select_option(label="ensemble")
    expect(page.locator("article")).to_have_count(0)


def test_a_figure_is_saved_as_an_svg_that_stands_alone(page: Page) -> None:
    with page.expect_download() as download:
        page.locator("figure[data-name=loss-train]").get_by_text("Save as SVG").click()
    assert download.value.suggested_filename == "page-v0001-loss-train.svg"
    texts = [text.strip() for text in ElementTree.parse(download.value.path()).getroot().itertext()]
    assert any(text.startswith("mixed (learning_rate=") for text in texts)


def test_long_names_are_not_cut_off(page: Page) -> None:
    assert_nothing_is_cut_off(page)


class TestUnfinished:
    @pytest.fixture
    def run(self, study: Path) -> Path:
        """A second version, in which the trials that failed never end."""
        run = study / "runs/page/v0002"
        record = run / "run.json"
        command = [str(BINARY), *RUN, "--set", "variants.broken.learner.settings.fault=hang"]
        with subprocess.Popen(command, cwd=study) as training:
            while training.poll() is None and not (record.exists() and json.loads(record.read_text())["arms"]):
                time.sleep(0.05)
            training.terminate()
        tripos(study, "report", str(run))
        return run

    def test_it_says_so_beside_the_headline_and_on_each_figure(self, page: Page) -> None:
        page.set_viewport_size({"width": 390, "height": 800})
        expect(page.locator("#unfinished")).to_be_in_viewport()
        expect(page.locator("#unfinished")).to_contain_text("10 of 12")
        expect(page.locator("#arms tr", has_text="broken")).to_contain_text("0 of 2")
        expect(page.locator("#arms figure")).to_contain_text("10 of 12")
        expect(page.locator("nav")).not_to_contain_text("Ensemble")
