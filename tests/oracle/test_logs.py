"""Logs as lm-evaluation-harness and Inspect really write them, of models that answer by lot."""

import json
import random
from pathlib import Path
from typing import Any

import datasets
import inspect_ai
import lm_eval
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import answer, choice
from inspect_ai.solver import multiple_choice
from lm_eval.api.model import LM
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

from checks import BINARY
from reference import tripos

QUESTIONS = 40
SIDES = ("a", "b")
THINGS = ["a hat", "a kite with a long tail", "crème brûlée", "书", "two pens", "an old and heavy lamp"]
SUBJECTS = ("toys", "tools")
METRICS = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info")
FILTERS = {"strict": r"The answer is (\([A-D]\))", "flexible": r"(\([A-D]\))"}


def questions(subject: str) -> list[dict[str, Any]]:
    draw = random.Random(subject)
    things = ["0", "1", "2", "3"] if subject == "numbers" else THINGS
    return [
        {
            "question": f"Which of the {subject} on day {day}?",
            "choices": draw.sample(things, 4),
            "answer": draw.randrange(4),
        }
        for day in range(QUESTIONS)
    ]


def sentences() -> list[dict[str, Any]]:
    return [
        {
            "sentence": f"On day {day} Al paid Deborah, as _ was poor.",
            "option1": "Al",
            "option2": "Deborah",
            "answer": "12"[day % 3 % 2],
        }
        for day in range(QUESTIONS)
    ]


def ours(*arguments: str | Path) -> dict[str, list[float]]:
    """Both sides' accuracy on each set."""
    rows = json.loads(tripos(BINARY, "compare", *arguments, "--json"))["comparisons"]
    return {row["set"]: [row[side]["mean"] for side in ("baseline_accuracy", "arm_accuracy")] for row in rows}


class Guesser(LM):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.draw = random.Random(name)

    def loglikelihood(self, requests: list[Any]) -> list[tuple[float, bool]]:
        # Whole numbers, so that some options tie.
        return [(-float(self.draw.randrange(1, 9)), False) for _ in requests]

    def generate_until(self, requests: list[Any]) -> list[str]:
        forms = ["The answer is ({}).", "I would take ({})", "No idea, {}"]
        return [self.draw.choice(forms).format(self.draw.choice("ABCD")) for _ in requests]

    def loglikelihood_rolling(self, requests: list[Any]) -> list[float]:
        raise NotImplementedError


def task(name: str, records: list[dict[str, Any]], metrics: tuple[str, ...], **settings: Any) -> dict[str, Any]:
    data = datasets.Dataset.from_list(records)
    return {
        "task": name,
        "custom_dataset": lambda **_: datasets.DatasetDict(test=data, train=data),
        "test_split": "test",
        "fewshot_split": "train",
        "output_type": "multiple_choice",
        "doc_to_text": "{{question}}\nAnswer:",
        "doc_to_choice": "choices",
        "doc_to_target": "answer",
        "metric_list": [{"metric": metric, "aggregation": "mean", "higher_is_better": True} for metric in metrics],
    } | settings


def run_harness(folder: Path, tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each side's results. Its logs are saved as the harness's command saves them."""
    reported = []
    for side in SIDES:
        tracker = EvaluationTracker(output_path=str(folder / side))
        results = lm_eval.simple_evaluate(
            Guesser(side),
            model_args=f"pretrained={side}",
            tasks=[dict(settings) for settings in tasks],
            task_manager=TaskManager(include_defaults=False),
            evaluation_tracker=tracker,
            bootstrap_iters=0,
        )
        samples = results.pop("samples")
        tracker.save_results_aggregated(results=results, samples=samples)
        for name in samples:
            tracker.save_results_samples(task_name=name, samples=samples[name])
        reported.append(results["results"])
    return reported


def assert_as_reported(folder: Path, reported: list[dict[str, Any]], key: str, *flags: str) -> None:
    found = ours(*(folder / side for side in SIDES), *flags)
    for name in reported[0]:
        theirs = [results[name][key] for results in reported]
        assert found[name] == pytest.approx(theirs), (name, key)


def test_each_subtask_has_the_harness_figure_under_each_metric(tmp_path: Path) -> None:
    by_text = [record | {"answer": record["choices"][record["answer"]]} for record in questions("numbers")]
    tasks = [
        task("toys", questions("toys"), METRICS, num_fewshot=2),
        task("tools", questions("tools"), METRICS, target_delimiter=""),
        task("letters", questions("letters"), METRICS, doc_to_choice=list("ABCD")),
        task("numbers", by_text, METRICS),
    ]
    reported = run_harness(tmp_path, tasks)
    assert len({reported[0]["toys"][f"{metric},none"] for metric in METRICS}) > 2, "the metrics tell too little apart"
    assert_as_reported(tmp_path, reported, "acc,none")
    for metric in METRICS[1:]:
        assert_as_reported(tmp_path, reported, f"{metric},none", "--metric", metric)


def test_each_filter_has_the_harness_figure(tmp_path: Path) -> None:
    generating = {
        "output_type": "generate_until",
        "doc_to_choice": None,
        "doc_to_target": "({{'ABCD'[answer]}})",
        "generation_kwargs": {"until": ["\n"]},
        "filter_list": [
            {"name": name, "filter": [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}]}
            for name, pattern in FILTERS.items()
        ],
    }
    reported = run_harness(tmp_path, [task(name, questions(name), ("exact_match",), **generating) for name in SUBJECTS])
    assert reported[0]["toys"]["exact_match,strict"] < reported[0]["toys"]["exact_match,flexible"]
    assert_as_reported(tmp_path, reported, "exact_match,strict")
    assert_as_reported(tmp_path, reported, "exact_match,flexible", "--filter", "flexible")


def test_a_task_like_winogrande_has_the_harness_figure(tmp_path: Path) -> None:
    from lm_eval.tasks.winogrande import preprocess_winogrande as winogrande

    parts = {name: getattr(winogrande, name) for name in ("doc_to_text", "doc_to_target", "doc_to_choice")}
    tasks = [task(f"shots{shots}", sentences(), METRICS[:2], num_fewshot=shots, **parts) for shots in (0, 2)]
    reported = run_harness(tmp_path, tasks)
    for metric in METRICS[:2]:
        assert_as_reported(tmp_path, reported, f"{metric},none", "--metric", metric)


def run_inspect(folder: Path, log_format: Any, epochs: int) -> dict[str, dict[str, float]]:
    """Its accuracy, by task and scorer."""
    draw = random.Random(folder.name)

    def reply(*_: Any) -> ModelOutput:
        output = ModelOutput.from_content("mockllm", draw.choice(["ANSWER: A", "ANSWER: B", "ANSWER: C", "Pass", ""]))
        # Without this, the mock would download a tokenizer.
        output.usage = ModelUsage()
        return output

    def samples(subject: str) -> list[Sample]:
        records = questions(subject)[:12]
        return [Sample(row["question"], row["choices"], "ABCD"[row["answer"]]) for row in draw.sample(records, 12)]

    scorers = [choice(), answer("letter")]
    tasks = [inspect_ai.Task(samples(name), solver=multiple_choice(), scorer=scorers, name=name) for name in SUBJECTS]
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    logs = inspect_ai.eval(tasks, model, log_dir=str(folder), log_format=log_format, epochs=epochs, display="none")
    return {
        log.eval.task: {score.name: score.metrics["accuracy"].value for score in log.results.scores} for log in logs
    }


def test_inspect_logs_have_its_figures_in_both_formats(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    reported = [run_inspect(tmp_path / "a", "eval", epochs=2), run_inspect(tmp_path / "b", "json", epochs=1)]
    for scorer in ("choice", "answer"):
        found = ours(tmp_path / "a", tmp_path / "b", "--metric", scorer)
        for name in SUBJECTS:
            assert found[name] == pytest.approx([side[name][scorer] for side in reported]), (name, scorer)
