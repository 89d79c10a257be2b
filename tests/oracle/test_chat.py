"""Chat templates and filled blanks against Transformers and lm-evaluation-harness."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import built
import prompted
from checks import BINARY, of_full_size, run
from reference import Question, tripos
from test_language_models import HARNESS_TOLERANCE, RACE, SMOL, assert_same_scores, questions_of, write_spec

SYSTEM = " Answer with one letter.\n"
SHOT = Question("Zoë didn't pay. ", "Who paid?", ["Zoë", "Nobody"], 1)
ASKED = Question(" It rained in 北京.\n\nA kite rose. ", "What rose?", ["A kite", "rain"], 0)


def layout(style: str, system: str | None, shots: list[Question]) -> str:
    examples = ", ".join(
        "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in vars(shot).items()) + " }" for shot in shots
    )
    stated = f", system = {json.dumps(system)}" if system else ""
    return f"input.layout = {{ chat = true, style = '{style}', examples = [{examples}]{stated} }}\n"


def table(folder: Path, questions: list[Question]) -> str:
    (folder / "q.jsonl").write_text("".join(f"{json.dumps(vars(question))}\n" for question in questions))
    return "data.own = { type = 'table', path = 'q.jsonl', split = 'test' }\ntrain.epochs = 0\n"


def shown_ids(spec: Path, *flags: str) -> list[int]:
    shown = json.loads(tripos(BINARY, "data", "show", spec, "--json", *flags))
    return list(shown["questions"][0]["sequences"][0]["ids"])


@pytest.mark.parametrize("style", [*built.CHAT_STYLES, pytest.param(SMOL, marks=of_full_size)])
def test_token_ids_are_those_of_apply_chat_template(tmp_path: Path, style: str) -> None:
    model = SMOL if style == SMOL else str(built.chat_model(style, tmp_path / "model"))
    tokenizer = AutoTokenizer.from_pretrained(model)
    for system, shots in [(None, []), (SYSTEM, [SHOT, SHOT])]:
        spec = write_spec(tmp_path, model, table(tmp_path, [ASKED]) + layout("letter", system, shots))
        messages = [{"role": "system", "content": system}] if system else []
        for shot in shots:
            messages.append({"role": "user", "content": prompted.context_of(shot, "letter")})
            messages.append({"role": "assistant", "content": "B"})
        messages.append({"role": "user", "content": prompted.context_of(questions_of(spec)[0], "letter")})
        theirs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, date_string="26 Jul 2024")
        assert shown_ids(spec)[:-1] == theirs["input_ids"]

    typed = Question("".join(tokenizer.all_special_tokens), "What?", ["a", "b"], 0)
    specials = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
    expected = [index for index in shown_ids(spec) if index in specials]
    table(tmp_path, [typed])
    assert [index for index in shown_ids(spec) if index in specials] == expected


@pytest.mark.parametrize("style", ["tinyllama", "sentencepiece"])
def test_a_typed_template_has_no_stray_space_after_a_special_token(tmp_path: Path, style: str) -> None:
    model = built.chat_model(style, tmp_path / "model")
    template = "<|user|>\n{question}</s>\n<|assistant|>\n"
    spec = write_spec(tmp_path, "model", f"{table(tmp_path, [ASKED])}input.layout.template = {json.dumps(template)}")
    text = template.format(question=ASKED.question) + ASKED.options[0]
    assert shown_ids(spec) == AutoTokenizer.from_pretrained(model).encode(text)


@pytest.mark.parametrize(("style", "shots"), [("cloze", 0), ("letter", 2)])
@pytest.mark.parametrize("family", ["llama3", "qwen", pytest.param(SMOL, marks=of_full_size)])
def test_the_harness_gives_the_same_scores_with_its_chat_template(
    tmp_path: Path, race: Path, family: str, style: str, shots: int
) -> None:
    folder = SMOL if family == SMOL else str(built.chat_model(family, tmp_path / "model"))
    # The harness takes a passage's special tokens as such.
    for file in race.glob("*/*.txt"):
        file.write_text(file.read_text().replace("<s>", ""))
    system = SYSTEM if shots else None
    data = f"{RACE[:-2]}, shuffle_options = false, limit = {{ dev = 0, test = 3 }} }}\ntrain.epochs = 0\n"
    sweep = f"sweep.axes.'model.head.normalize' = {list(prompted.METRICS)}"
    spec = write_spec(tmp_path, folder, data + layout(style, system, [SHOT] * shots) + sweep)
    trials, questions = run(spec), questions_of(spec)

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    lm = prompted.harness(model, AutoTokenizer.from_pretrained(folder))
    lm.chat_template_args = {"date_string": "26 Jul 2024"}
    chat = {"apply_chat_template": True, "fewshot_as_multiturn": True, "system_instruction": system}
    _, (log_probs, without_context) = prompted.evaluate(lm, questions, style, [SHOT] * shots, **chat)
    lengths = torch.tensor([[len(choice) for choice in prompted.choices_of(one, style)] for one in questions])
    for trial, theirs in zip(trials, [log_probs, log_probs / lengths, log_probs - without_context], strict=True):
        assert_same_scores(trial, theirs, HARNESS_TOLERANCE)


def test_a_filled_blank_scores_as_the_harness_scores_winogrande(tmp_path: Path) -> None:
    from lm_eval.api.instance import Instance
    from lm_eval.tasks.winogrande import preprocess_winogrande as winogrande

    model = built.language_model("llama", tmp_path / "model")
    sentences = ["Ada lent Bo a pen because _ had a spare.", "_ failed, and Bo did not."]
    questions = [Question("", sentence, ["Ada", "the boy"], 0) for sentence in sentences]
    spec = write_spec(tmp_path, "model", f"{table(tmp_path, questions)}input.layout.fill_blank = true")
    requests: list[Any] = []
    for question in questions_of(spec):
        row = {"sentence": question.question, "option1": question.options[0], "option2": question.options[1]}
        pairs = ((context, f" {winogrande.doc_to_target(row)}") for context in winogrande.doc_to_choice(row))
        requests += [Instance("loglikelihood", row, pair, 0) for pair in pairs]
    lm = prompted.harness(model, AutoTokenizer.from_pretrained(tmp_path / "model"))
    theirs = torch.tensor([log_prob for log_prob, _ in lm.loglikelihood(requests)]).view(2, 2)
    assert_same_scores(run(spec)[0], theirs, HARNESS_TOLERANCE)
