"""What must be installed."""

import importlib.util
import shlex
import sys

from ..protocol import Refusal

DISTRIBUTIONS = {"google.protobuf": "protobuf"}


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def require(*modules: str, key: str = "learner") -> None:
    missing = [DISTRIBUTIONS.get(module, module) for module in modules if not is_installed(module)]
    if missing:
        install = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        message = f"the `transformers` learner needs {' and '.join(missing)}, which {sys.executable} lacks"
        raise Refusal(message, f"run `{install}`, or name another Python with `--python`", key)
