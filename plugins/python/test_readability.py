import pytest

from readability import grade, syllables


def test_silent_endings_are_no_syllables() -> None:
    words = ["the", "make", "table", "walked", "wanted", "university"]
    assert [syllables(word) for word in words] == [1, 1, 2, 1, 2, 5]


def test_the_grade_follows_the_formula() -> None:
    assert grade("The cat sat on the mat. It cost 1.50 in all!") == pytest.approx(0.39 * 5 + 11.8 - 15.59)
    assert grade("Comprehension examinations necessitate concentration.") > 12
    assert grade("?") == 0
