"""Beside packages that the wheel does not require."""

import os
import shutil

import datasets  # type: ignore[import-untyped]
import pytest
from playwright.sync_api import expect, sync_playwright

import tripos
from studies import MARKUP, questions, splits, study

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


def test_dataset_dict_is_the_same_set_as_its_frames() -> None:
    names = {"train": "train", "dev": "validation", "test": "test"}
    tables = datasets.DatasetDict({names[key]: datasets.Dataset.from_pandas(frame) for key, frame in splits().items()})
    from_frames, from_tables = tripos.run(study(data={"own": splits()})), tripos.run(study(data={"own": tables}))
    assert from_tables.trials["dir"].equals(from_frames.trials["dir"])


def test_dataset_gives_only_its_selected_rows() -> None:
    table = datasets.Dataset.from_pandas(questions(8, start=50)).select([5, 3])
    run = tripos.run(study(data={"own": splits(), "few": {"path": table, "split": "test"}}))
    assert sorted(run.predictions().query("set == 'few'")["id"]) == ["053", "055"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_report_works_within_a_page_and_its_text_stays_text() -> None:
    shown = tripos.run(study(name='"><b>picks'))._repr_html_()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        errors: list[object] = []
        page.on("pageerror", lambda error: errors.append(error))
        page.set_content(f"<body>{shown}</body>")
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_contain_text('"><b>picks')
        # The report's script makes these cards.
        expect(report.locator("article").first).to_contain_text(MARKUP)
        assert page.locator("body > *").count() == 1
        assert [frame.evaluate("window.ran") for frame in page.frames] == [None, None]
        assert errors == []
