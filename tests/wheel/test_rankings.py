"""Files of answers, ranked and reviewed as DataFrames."""

from pathlib import Path

import pytest

import tripos
from studies import questions, study


def test_review_of_suspects_changes_the_ranking() -> None:
    exam = questions(40).assign(subject=["art", "law"] * 20)
    exam.to_json("exam.jsonl", orient="records", lines=True)
    Path("answers").mkdir()
    for name, disputed in {"keen": 0, "other": 12, "twin": 12}.items():
        prediction = exam["answer"].where(exam.index >= disputed, 2)
        exam[["id"]].assign(prediction=prediction).to_csv(f"answers/{name}.csv", index=False)
    sides = sorted(Path("answers").iterdir())

    ranking = tripos.rank(sides, data="exam.jsonl", by="subject")
    assert ranking.arms[["arm", "accuracy", "best_rank", "worst_rank"]].to_numpy().tolist() == [
        ["keen.csv", 1.0, 1, 1],
        ["other.csv", 0.7, 2, 3],
        ["twin.csv", 0.7, 2, 3],
    ]
    assert ranking.comparisons["outcome"].tolist() == ["better", "better", "tie"]
    assert ranking.by_tag.pivot(index="value", columns="arm", values="accuracy")["twin.csv"].tolist() == [0.7, 0.7]
    assert ranking.changed.empty

    with pytest.warns(UserWarning, match="3 models often agree|No side answered without the passages"):
        review = tripos.questions(*sides, data="exam.jsonl")
    assert review["id"].tolist() == exam["id"][:12].tolist()
    corrected = tripos.rank(sides, data="exam.jsonl", corrections=review.assign(correction=review["favoured"]))
    assert corrected.arms[["accuracy", "before.accuracy"]].to_numpy().tolist() == [[1.0, 0.7], [1.0, 0.7], [0.7, 1.0]]
    assert corrected.changed["after"].tolist() == ["better", "better"]


def test_a_run_ranks_its_arms() -> None:
    run = tripos.run(study(sweep={"axes": {"learner.settings.pick": [1, 0, 2]}}))
    assert run.rank().arms["accuracy"].tolist() == [0.75, 0.25, 0.0]
    assert run.compare(by="set")[["value", "difference"]].to_numpy().tolist() == [["own", 0.5]]
