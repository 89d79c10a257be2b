"""What must be installed."""

import importlib.metadata
import importlib.util
import re
import shlex
import sys

from ..protocol import Refusal

DISTRIBUTIONS = {"google.protobuf": "protobuf"}
LEAST_VERSIONS = {"torch": "2.6", "transformers": "5.0", "huggingface_hub": "1.3", "peft": "0.18"}


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def is_recent(module: str) -> bool:
    """One that is imported from a bare checkout has no version to go by."""
    try:
        return release(importlib.metadata.version(module)) >= release(LEAST_VERSIONS.get(module, "0"))
    except importlib.metadata.PackageNotFoundError:
        return True


def requirement(module: str) -> str:
    return f"{module}>={LEAST_VERSIONS[module]}" if module in LEAST_VERSIONS else DISTRIBUTIONS.get(module, module)


def require(*modules: str, key: str = "learner") -> None:
    lacking = [requirement(module) for module in modules if not (is_installed(module) and is_recent(module))]
    if lacking:
        install = shlex.join([sys.executable, "-m", "pip", "install", *lacking])
        message = f"the `transformers` learner needs {' and '.join(lacking)}, which {sys.executable} lacks"
        raise Refusal(message, f"run `{install}`, or name another Python with `--python`", key)
