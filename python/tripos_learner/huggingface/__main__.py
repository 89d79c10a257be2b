"""Starts the `transformers` learner, or says what this Python lacks for it."""

import json
import os
import sys

from ..protocol import REPLIES, Refusal, serve
from .packages import require

# Set before the import: bars and advice would fill the trial's log.
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")

try:
    require("torch", "transformers", "huggingface_hub")
except Refusal as refusal:
    for _ in sys.stdin:
        os.write(REPLIES, f"{json.dumps(refusal.reply)}\n".encode())
else:
    from .learner import TransformersLearner

    serve(TransformersLearner)
