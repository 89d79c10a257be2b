"""A small PyTorch reader, as an example of a `command` learner."""

import re
import zlib
from collections.abc import Sequence

import torch

from tripos_learner import Question, serve
from tripos_learner.pytorch import TorchLearner

BUCKETS = 1 << 15


class Reader(torch.nn.Module):
    """Scores an option by how well each of its words matches some word of the passage."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(BUCKETS, width)
        self.score = torch.nn.Sequential(torch.nn.Linear(width + 1, width), torch.nn.ReLU(), torch.nn.Linear(width, 1))

    def embed(self, text: str) -> torch.Tensor:
        ids = [zlib.crc32(word.encode()) % BUCKETS for word in re.findall(r"\w+", text.lower())] or [0]
        return torch.nn.functional.normalize(self.words(torch.tensor(ids, device=self.words.weight.device)))

    def forward(self, question: Question) -> torch.Tensor:
        passage = self.embed(question.passage)
        options = [self.embed(option) for option in question.options]
        matched = [torch.cat([words, (words @ passage.T).amax(1, keepdim=True)], 1) for words in options]
        return torch.cat([self.score(words).mean(0) for words in matched])


class BagOfWords(TorchLearner):
    def build(self) -> torch.nn.Module:
        return Reader(self.setup.settings.get("width", 32))

    def scores(self, questions: Sequence[Question]) -> list[torch.Tensor]:
        return [self.model(question) for question in questions]


serve(BagOfWords)
