"""The search of the browser of errors, and its cards."""

from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from chromium import rows_of, tripos, write_rows

PASSAGES = {
    "gallery": "Tom\u2019s art is in the museum.",
    "paper": "An article on Tom's party, and its start.",
    "chinese": "他用Python写了一篇文章。",
    "thai": "ฉันชอบกินข้าวมาก",
    "french": "Un cafe\u0301 à l\u02bcÉCOLE coûte (1+1) euros.",
    "long": "Nothing happens.\n" * 60 + "A needle lies here.\n" + "Nothing happens.\n" * 60,
}
# Query, what it finds, and what it marks there.
SEARCHES = [
    ("museum  ART", ["gallery"], ["art", "museum"]),
    ("art", ["gallery"], ["art"]),
    ("art party", [], []),
    ("arti", ["paper"], ["arti"]),
    ("arti ", [], []),
    ("arti tom", [], []),
    ("tom's", ["gallery", "paper"], ["Tom\u2019s", "Tom's"]),
    ("tom\u2018s", ["gallery", "paper"], ["Tom\u2019s", "Tom's"]),
    ("tom", ["gallery", "paper"], ["Tom", "Tom"]),
    ('"art is"', ["gallery"], ["art is"]),
    ("\u201cis art\u201d", [], []),
    ("文章 python ", ["chinese"], ["Python", "文章"]),
    ("ข้าว ", ["thai"], ["ข้าว"]),
    ("l'école café ", ["french"], ["café", "l\u02bcÉCOLE"]),
    ("(1+1)", ["french"], ["(1+1)"]),
    (".* [ \\", [], []),
    ("q-thai pear", ["thai"], ["q-thai", "pear"]),
    (' " ', sorted(PASSAGES), []),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The key is always A."""
    folder = tmp_path_factory.mktemp("questions")
    asked = {"question": "Which?", "options": ["fig", "pear", "plum"], "answer": "A"}
    write_rows(folder / "exam.jsonl", ({"id": f"q-{name}", "passage": text} | asked for name, text in PASSAGES.items()))
    # Most of its seeds choose B, though A has the highest mean.
    split = [{"probabilities": shares} for shares in ([1, 0, 0], [0.25, 0.4, 0.35], [0.25, 0.5, 0.25])]
    models = {"split": split, "short": [{"prediction": "C", "truncated": True}, {"prediction": None}]}
    for model, seeds in models.items():
        rows = ({"id": f"q-{name}", "seed": seed} | row for seed, row in enumerate(seeds) for name in PASSAGES)
        write_rows(folder / f"{model}.jsonl", rows)
    tripos(folder, "report", "split.jsonl", "short.jsonl", "--data", "exam.jsonl")
    return folder


def test_the_search_finds_whole_words_in_any_order_and_marks_them(page: Page) -> None:
    page.get_by_label("Order").select_option("")
    for query, names, marks in SEARCHES:
        page.get_by_label("Search").fill(query)
        shown = sorted(facts.rpartition("q-")[2] for facts in page.locator(".facts").all_inner_texts())
        assert (shown, page.locator("mark").all_inner_texts()) == (names, marks), query


def test_the_search_says_when_it_takes_a_word_to_be_unfinished(page: Page) -> None:
    page.get_by_label("Search").fill("artic")
    expect(page.locator("#count")).to_contain_text("begins with")
    page.get_by_label("Search").fill("article")
    expect(page.locator("#count")).not_to_contain_text("begins with")


def test_a_long_passage_scrolls_to_its_match_and_only_it_is_shaded(page: Page) -> None:
    def is_shaded() -> bool:
        page.locator(".passage").scroll_into_view_if_needed()
        box = page.locator(".passage").bounding_box()
        assert box
        strips = [
            page.screenshot(clip={"x": box["x"] + 400, "y": box["y"] + top, "width": 20, "height": 4})
            for top in (box["height"] / 2, box["height"] - 8)
        ]
        return strips[0] != strips[1]

    page.get_by_label("Search").fill("needle")
    assert is_shaded()
    expect(page.locator("mark")).to_be_in_viewport()
    page.get_by_label("Search").fill("museum")
    assert not is_shaded()


def test_a_card_shows_what_each_arm_chose_and_explains_its_signs(page: Page) -> None:
    card = page.locator("article").first
    assert rows_of(card.locator("table")) == [
        {"arm": "split", "chose": "B \u00d72, A ✓", "seeds right": "1 of 3", "A": "50%", "B": "30%", "C": "20%"},
        {"arm": "short (cut)", "chose": "C, none", "seeds right": "0 of 2", "A": "", "B": "", "C": ""},
    ]
    for sign in ("1 of 3", "cut", "none"):
        expect(card.locator(".legend")).to_contain_text(f"“{sign}”:")
