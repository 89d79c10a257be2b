"""The snippet in an export's model card gives the trial's answers, and what has no snippet does not load."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import pytest
import tokenizers
import torch
from transformers import AutoConfig, AutoModelForMultipleChoice, AutoTokenizer

import built
from checks import BINARY, answers_of, run
from reference import tripos

TEXT = "Zoë paid $1.50 at the Café. It didn't rain in 北京. What did she pay? Nothing, a very great deal"
PASSAGES = [f"{TEXT}. [SEP] <s> " * 2, "It didn't rain.", "", "\x1f"]
QUESTIONS = ["What did Zoë pay?", "She paid  _  at the Café.", f"{TEXT} and _ , {TEXT}?"]
# Python's own tests of a letter and of white space differ from Unicode's on these.
QUESTIONS += ["She\u093e_paid _ at\x1f"]
OPTIONS = [["$1.50", "Nothing", " a very great deal"], ["Rain", "rain", TEXT]]
ROWS = [
    {"id": f"{len(passage)}-{len(question)}-{options[0]}", "passage": passage, "question": question, "options": options}
    for passage in PASSAGES
    for question in QUESTIONS
    for options in OPTIONS
]
AS_WRITTEN = "empty_passage = 'none', shuffle_options = false"
LORA = "model.adapter.rank = 2"


def encoder(family: str, folder: Path, normalizer: Any = None) -> None:
    """Only its `tokenizer.json` says that it is cased."""
    pieces = tokenizers.BertWordPieceTokenizer(lowercase=False, strip_accents=True, handle_chinese_chars=False)
    pieces.train_from_iterator([TEXT, "Rain _"] * 2, show_progress=False)
    pieces.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    pieces.normalizer = normalizer or pieces.normalizer
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}
    config = AutoConfig.for_model(family, vocab_size=pieces.get_vocab_size(), **built.SIZES, **ids)
    built.randomized(AutoModelForMultipleChoice.from_config(config)).save_pretrained(folder)
    pieces.save(str(folder / "tokenizer.json"))


def trials_of(folder: Path, shared: str, variants: list[str]) -> list[Path]:
    (folder / "asked.jsonl").write_text("".join(f"{json.dumps(row | {'label': 0})}\n" for row in ROWS))
    tables = "".join(f"[variants.v{index}]\n{variant}\n" for index, variant in enumerate(variants))
    (folder / "spec.toml").write_text(f"""
        name = "study"
        seeds = [1]
        model.pretrained = "model"
        data.exam = {{ type = "generated", train = 4, dev = 0, test = 0 }}
        data.asked = {{ type = "table", path = "asked.jsonl", split = "test", {AS_WRITTEN} }}
        train = {{ epochs = 1, batch_size = 2, learning_rate = 1e-2, warmup = 0, keep = "last" }}
        {shared}
        {tables}
    """)
    return run(folder / "spec.toml", "--python", sys.executable)


def exported(folder: Path, trials: list[Path], *flags: str) -> list[tuple[Path, str]]:
    """Each export with its trial's answers. Nothing else is left, and the exports have moved."""
    exports = []
    for trial in trials:
        for flag in [[], *([flag] for flag in flags)]:
            name = str(len(exports))
            tripos(BINARY, "export", trial, folder / "out" / name, "--python", sys.executable, *flag)
            exports.append((folder / "moved" / name, answers_of(trial)))
    shutil.rmtree(folder / "runs")
    shutil.rmtree(folder / "model")
    (folder / "out").rename(folder / "moved")
    return exports


def assert_same(answers: str, theirs: list[list[float]]) -> None:
    by_id = {row["id"]: row for row in map(json.loads, answers.splitlines())}
    ours = torch.tensor([by_id[row["id"]]["probabilities"] for row in ROWS])
    assert any(row["truncated"] for row in by_id.values())
    assert ours.std(1).mean() > 1e-3, "the answers are too alike to tell anything"
    assert torch.allclose(ours, torch.tensor(theirs), atol=2e-5, rtol=1e-3)


def by_the_snippet(export: Path) -> list[list[float]]:
    (snippet,) = re.findall(r"```python\n(.*?)```", (export / "README.md").read_text(), re.DOTALL)
    names: dict[str, Any] = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(export)
        patch.setattr(sys, "path", list(sys.path))
        sys.path_importer_cache.pop(".", None)
        for module in [name for name in sys.modules if name.startswith("tripos_reader")]:
            del sys.modules[module]
        exec(snippet, names)
        assert os.path.samefile(Path(sys.modules["tripos_reader"].__file__).parents[1], export)
    return [names["reader"].probabilities(row["passage"], row["question"], row["options"]) for row in ROWS]


@pytest.mark.parametrize(
    ("family", "variants"),
    [
        ("bert", ["", "input.omit = ['passage']\ninput.layout.separate_question = true", LORA]),
        ("distilbert", ["input.layout.fill_blank = true\ninput.keep_question_end = true"]),
        ("modernbert", [f"input.omit = ['question']\n{LORA}"]),
    ],
)
def test_an_encoders_snippet_gives_its_trials_answers(tmp_path: Path, family: str, variants: list[str]) -> None:
    encoder(family, tmp_path / "model")
    for export, answers in exported(tmp_path, trials_of(tmp_path, "input.max_length = 32", variants)):
        assert_same(answers, by_the_snippet(export))


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_a_language_models_snippet_gives_its_trials_answers(tmp_path: Path, family: str) -> None:
    built.language_model(family, tmp_path / "model")
    shot = "{ passage = 'It', question = 'Did?', options = ['A', 'B'], label = 1 }"
    variants = {
        "llama": [
            f"model.head.normalize = 'characters'\n{LORA}",
            f"input.layout = {{ style = 'letter', examples = [{shot}] }}\ninput.max_length = 100\ntrain.epochs = 0",
            "input.layout.template = \"<s>Read: {passage}\\n{question}</s>\\n\"\nmodel.head.normalize = 'tokens'",
        ],
        "qwen3": ["model.head.normalize = 'pmi'\ninput.omit = ['question']\ntrain.epochs = 0"],
    }
    for export, answers in exported(tmp_path, trials_of(tmp_path, "input.max_length = 64", variants[family])):
        assert_same(answers, by_the_snippet(export))


@pytest.mark.parametrize("style", ["llama3", "tinyllama", "stripping"])
def test_a_chat_models_snippet_gives_its_trials_answers(tmp_path: Path, style: str) -> None:
    built.chat_model(style, tmp_path / "model")
    shot = "examples = [{ passage = 'It', question = 'A _ t', options = ['A', 'B'], label = 1 }]"
    variants = {
        "llama3": [f"input.layout = {{ chat = true, system = '<|eot_id|>', fill_blank = true, {shot} }}"],
        "tinyllama": [f"input.layout.chat = true\nmodel.head.normalize = 'pmi'\n{LORA}"],
        "stripping": [
            f"input.layout = {{ system = 'A', fill_blank = true, {shot} }}\nmodel.head.normalize = 'characters'",
            "input.layout = { chat = true, style = 'letter' }\ntrain.epochs = 0",
        ],
    }
    for export, answers in exported(tmp_path, trials_of(tmp_path, "input.max_length = 300", variants[style])):
        assert_same(answers, by_the_snippet(export))


@pytest.mark.parametrize("family", ["ernie", "bert"])
def test_an_adapter_of_the_transformers_learner_exports_whole_or_merged(tmp_path: Path, family: str) -> None:
    """The native learner reads only BERT, and would not lower the case of its tokenizer as Transformers does."""
    encoder(family, tmp_path / "model")
    trials = trials_of(tmp_path, "learner = 'transformers'\ninput.max_length = 32", [LORA])
    # By way of a pack, where the base no longer lies where the adapter says.
    tripos(BINARY, "pack", "study", tmp_path / "pack", "--models", "--runs", tmp_path / "runs")
    shutil.rmtree(tmp_path / "runs")
    (tmp_path / "pack").rename(tmp_path / "runs")
    (tmp_path / "model/model.safetensors").unlink()
    (adapter, answers), (merged, _) = exported(tmp_path, trials, "--merge")
    assert (merged / "model.safetensors").exists()
    for export in (adapter, merged):
        assert_same(answers, by_the_snippet(export))
        printed = tripos(
            BINARY,
            "predict",
            "--model",
            export,
            tmp_path / "asked.jsonl",
            "--empty-passage",
            "none",
            "--python",
            sys.executable,
        )
        assert_same(answers, [json.loads(line)["probabilities"] for line in printed.splitlines()])


@pytest.mark.parametrize("normalizer", [None, tokenizers.normalizers.NFKD()], ids=["BERT's", "another"])
def test_a_cased_tokenizer_comes_back_as_it_was(tmp_path: Path, normalizer: Any) -> None:
    encoder("bert", tmp_path / "model", normalizer)
    tripos(BINARY, "export", tmp_path / "model", tmp_path / "out")
    own = tokenizers.Tokenizer.from_file(str(tmp_path / "model/tokenizer.json")).encode(TEXT, "Rain")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "out")([TEXT], ["Rain"], padding=True)
    assert (theirs["input_ids"], theirs["token_type_ids"]) == ([own.ids], [own.type_ids])


def test_transformers_refuses_an_export_that_it_would_answer_otherwise(tmp_path: Path) -> None:
    encoder("bert", tmp_path / "model")
    trials = trials_of(tmp_path, "input.max_length = 32", ["input.layout = 'single_pass'"])
    ((export, _),) = exported(tmp_path, trials)
    with pytest.raises((OSError, ValueError)):
        AutoModelForMultipleChoice.from_pretrained(export)
