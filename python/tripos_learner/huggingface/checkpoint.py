"""A checkpoint's files, in a folder or on the hub. None of its own code is ever run."""

import json
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from huggingface_hub import errors
from transformers import MODEL_FOR_MULTIPLE_CHOICE_MAPPING, AutoConfig, AutoModelForMultipleChoice, AutoTokenizer

from ..protocol import Refusal
from .packages import require

KEY = "model.pretrained"
CONFIG = "config.json"
WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]
SENTENCEPIECE = ["spm.model", "spiece.model", "sentencepiece.bpe.model", "tokenizer.model"]
VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", *SENTENCEPIECE]
TOKENIZER = [
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "bpe.codes", *SENTENCEPIECE),
]


class Checkpoint:
    """`location` is a folder, `NAME` or `NAME@REVISION`. A model that is cached is used without the network."""

    def __init__(self, location: str | None) -> None:
        if location is None:
            raise Refusal("[model] needs the key `pretrained`", 'add `pretrained = "microsoft/deberta-v3-base"`', KEY)
        self.name, _, revision = (location, "", "") if Path(location).is_absolute() else location.partition("@")
        self.is_local = Path(location).is_absolute()
        self.revision = revision or None
        config = self.file(CONFIG)
        if config is None:
            raise Refusal(f"`{location}` has no {CONFIG}", "name a hub model, or a folder from `save_pretrained`", KEY)
        self.folder = config.parent
        if not self.is_local:
            # Every other file comes from the same commit.
            self.revision = self.folder.name

    def pinned_name(self) -> str:
        return self.name if self.is_local else f"{self.name}@{self.revision}"

    def file(self, name: str) -> Path | None:
        if self.is_local:
            return Path(self.name, name) if Path(self.name, name).is_file() else None
        try:
            cached = huggingface_hub.try_to_load_from_cache(self.name, name, revision=self.revision)
            if cached is not None:
                return Path(cached) if isinstance(cached, str) else None
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            # A mirror may say that a file is missing without the hub's own error code.
            is_missing = getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404
            if name != CONFIG and (is_missing or huggingface_hub.is_offline_mode()):
                return None
            message = f"{name} of `{self.name}` is not in the cache, and cannot be downloaded: {first_line(error)}"
            raise Refusal(message, "check the name, and run `tripos check` once with a network", KEY) from None
        except errors.EntryNotFoundError:
            return None
        except (OSError, ValueError) as error:
            message = f"`{self.name}` is no folder, and cannot be downloaded: {first_line(error)}"
            raise Refusal(message, "check the name; a private or gated model needs HF_TOKEN", KEY) from None

    def cached(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_file() else None

    def config(self) -> Any:
        try:
            config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            message = f"Transformers cannot read the {CONFIG} of `{self.name}`: {first_line(error)}"
            raise Refusal(message, "a newer Transformers may know this family", KEY) from None
        if type(config) not in MODEL_FOR_MULTIPLE_CHOICE_MAPPING:
            message = f"Transformers has no multiple-choice model of the family `{config.model_type}`"
            raise Refusal(message, "wrap it in a `command` learner, or bring its answers as `predictions`", KEY)
        positions = str(getattr(config, "position_embedding_type", ""))
        if positions.startswith("relative_key") and not hasattr(type(config)(), "position_embedding_type"):
            message = f"`{self.name}` has `{positions}` positions, which Transformers ignores in this family"
            raise Refusal(message, "wrap it in a `command` learner that has Transformers 4", KEY)
        return config

    def model(self, config: Any, dtype: Any) -> tuple[Any, bool]:
        """With whether any of it starts at random. Only a pooler may, and a head that the checkpoint never had."""
        model: Any
        model, report = AutoModelForMultipleChoice.from_pretrained(
            self.folder, config=config, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True
        )
        body = f"{model.base_model_prefix}."
        modules = model.base_model.named_modules()
        layers = tuple(f"{name}." for name, module in modules if isinstance(module, torch.nn.ModuleList))
        has_head = type(model).__name__ in (config.architectures or [])
        missing = sorted(report["missing_keys"])
        needed = [name for name in missing if (has_head or name.startswith(body)) and "pooler" not in name]
        unknown = [name for name in sorted(report["unexpected_keys"]) if name.removeprefix(body).startswith(layers)]
        faults = [
            *(f"`{name}` is missing" for name in needed),
            *(f"`{name}` has the shape {[*found]}, not {[*shape]}" for name, found, shape in report["mismatched_keys"]),
            *(f"`{name}` is no part of the model that {CONFIG} describes" for name in unknown),
        ]
        if faults:
            others = f", and {len(faults) - 1} more weights don't fit" if len(faults) > 1 else ""
            hint = f"the weights and {CONFIG} must come from the same model"
            raise Refusal(f"in `{self.name}`, the weight {faults[0]}{others}", hint, KEY)
        return model, bool(missing) or not has_head

    def fetch(self) -> list[Path]:
        """Every file that the model and its tokenizer are made from."""
        # The cache need not know which files a model lacks, so a whole one is taken as it is.
        is_whole = all(any(map(self.cached, names)) for names in (VOCABULARIES, WEIGHTS))
        find = self.cached if is_whole else self.file
        small = [path for name in [CONFIG, *TOKENIZER] if (path := find(name))]
        names = {path.name for path in small}
        if not names.intersection(VOCABULARIES):
            hint = "save it beside the model: `tokenizer.save_pretrained(folder)`"
            raise Refusal(f"`{self.name}` has no tokenizer", hint, KEY)
        if "tokenizer.json" not in names and names.intersection(SENTENCEPIECE):
            require("sentencepiece", "google.protobuf", key=KEY)
        weights = next(filter(None, map(find, WEIGHTS)), None)
        if weights is None:
            raise Refusal(f"`{self.name}` has no weights", f"it needs {WEIGHTS[0]} or {WEIGHTS[2]}", KEY)
        if weights.suffix != ".json":
            return [*small, weights]
        shards = {name: self.file(name) for name in sorted(set(json.loads(weights.read_text())["weight_map"].values()))}
        if missing := [name for name, path in shards.items() if path is None]:
            raise Refusal(f"`{self.name}` lacks the shard {missing[0]}", "copy or download it again", KEY)
        return [*small, weights, *filter(None, shards.values())]

    def tokenizer(self) -> Any:
        # A `[SEP]` typed in a passage is text.
        return AutoTokenizer.from_pretrained(self.folder, split_special_tokens=True, trust_remote_code=False)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
