"""The `prompt` layout and its normalisation, token for token as the native learner makes them."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .paired import WHITE_SPACE

TEMPLATES = {
    "cloze": "{passage}\nQuestion: {question}\nAnswer:",
    "letter": "{passage}\nQuestion: {question}\n{options}\nAnswer:",
}

Context = list[str | int]
"""Texts, with a special token's id between each two. Only the template can put one there."""


@dataclass
class Continued:
    tokens: list[int]
    start: int
    """Where the continuation starts."""
    weight: float = 1.0
    """What its log-probability counts in the option's score."""


class Prompted:
    def __init__(self, tokenizer: Any, settings: dict[str, Any]) -> None:
        """`settings` is what `tripos.json` holds."""
        layout = settings["input"]["layout"]
        self.tokenizer = tokenizer
        self.style = layout.get("style", "cloze")
        self.normalize = settings["head"].get("normalize", "none")
        self.omit = settings["input"]["omit"]
        self.first_token: int = settings["first_token"]
        # The last token is only predicted, and never read.
        self.room: int = settings["input"]["max_length"] + 1
        single = tokenizer("a", return_special_tokens_mask=True)
        self.opening: list[int] = single["input_ids"][: single["special_tokens_mask"].index(0)]
        added = tokenizer.added_tokens_decoder.items()
        self.specials = {token.content: index for index, token in added if token.special and token.content}
        marks = [*map(re.escape, sorted(self.specials, key=len, reverse=True)), r"\{[a-z_]+\}"]
        lines = re.findall(r"[^\n]*\n|[^\n]+", layout.get("template") or TEMPLATES[self.style])
        # Each line's pieces: a text, then a mark and a text in turn.
        self.lines = [re.split(f"({'|'.join(marks)})", line) for line in lines]
        self.shots: Context = [""]
        for shot in layout.get("examples", []):
            solved, gap = split_gap(self.context(shot["passage"], shot["question"], shot["options"]))
            self.shots = extended(solved, f"{gap}{self.choices(shot['options'])[shot['label']]}\n\n")

    def arrange(self, passage: str, question: str, options: Sequence[str]) -> list[list[Continued]]:
        """For each option, the texts whose weighted log-probabilities add up to its score."""
        choices = self.choices(options)

        def with_passage(length: int) -> list[Continued]:
            return self.continued(self.context(passage[:length], question, options), choices)

        def fits(texts: list[Continued]) -> bool:
            return all(len(text.tokens) <= self.room for text in texts)

        texts = with_passage(len(passage))
        if not fits(texts):
            texts = with_passage(fitting_length(len(passage), lambda length: fits(with_passage(length))))
            self.cut_to_fit(texts)
        for text, choice in zip(texts, choices, strict=True):
            lengths = {"characters": max(len(choice), 1), "tokens": len(text.tokens) - text.start}
            text.weight /= lengths.get(self.normalize, 1)
        if self.normalize != "pmi":
            return [[text] for text in texts]
        _, gap = split_gap(self.context(passage, question, options))
        bare = ([self.first_token, *self.alone(gap + choice)][: self.room] for choice in choices)
        return [[text, Continued(tokens, 1, -1.0)] for text, tokens in zip(texts, bare, strict=True)]

    def cut_to_fit(self, texts: list[Continued]) -> None:
        """Options keep up to half of the room, and the context its end."""
        context = texts[0].start
        longest = max(len(text.tokens) for text in texts) - context
        kept = min(context, max(self.room - longest, self.room // 2))
        for text in texts:
            text.tokens = text.tokens[context - kept :][: self.room]
            text.start = kept

    def choices(self, options: Sequence[str]) -> Sequence[str]:
        return options if self.style == "cloze" else letters(len(options))

    def context(self, passage: str, question: str, options: Sequence[str]) -> Context:
        fields = {"{passage}": passage, "{question}": question} | {f"{{{part}}}": "" for part in self.omit}
        if any("{options}" in line[1::2] for line in self.lines):
            lettered = zip(letters(len(options)), options, strict=True)
            fields["{options}"] = "\n".join(f" {letter}. {option}" for letter, option in lettered)
        context = self.shots
        for line in self.lines:
            if line[1::2] == ["{passage}"] and not fields["{passage}"].strip(WHITE_SPACE):
                continue
            context = extended(context, line[0])
            for mark, text in zip(line[1::2], line[2::2], strict=True):
                is_special = mark in self.specials
                context = (
                    [*context, self.specials[mark], text] if is_special else extended(context, fields[mark] + text)
                )
        return context

    def continued(self, context: Context, choices: Sequence[str]) -> list[Continued]:
        """The two are tokenised together, and the continuation is what lies past the context's count."""
        context, gap = split_gap(context)
        own = self.ids(context)
        start = own or [self.first_token]
        rests = (self.ids(extended(context, gap + one))[len(own) :] or self.alone(gap + one) for one in choices)
        return [Continued(start + rest, len(start)) for rest in rests]

    def ids(self, context: Context) -> list[int]:
        ids = [token for part in context for token in (self.encode(part) if isinstance(part, str) else [part])]
        # A template may have the opening token already.
        return ids if ids[: len(self.opening)] == self.opening else self.opening + ids

    def alone(self, continuation: str) -> list[int]:
        return self.encode(continuation) or [self.first_token]

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))


def extended(context: Context, text: str) -> Context:
    return [*context[:-1], f"{context[-1]}{text}"]


def split_gap(context: Context) -> tuple[Context, str]:
    """What goes before a choice is the white space that is taken off the context's end, or else a space."""
    last = str(context[-1])
    kept = last.rstrip(WHITE_SPACE)
    return [*context[:-1], kept], last[len(kept) :] or " "


def letters(count: int) -> str:
    if count > len(string.ascii_uppercase):
        raise ValueError(f"a question has {count} options, and there are {len(string.ascii_uppercase)} letters")
    return string.ascii_uppercase[:count]


def fitting_length(whole: int, fits: Callable[[int], bool]) -> int:
    """A length that fits, or else 0, where one more does not. There may be several, and Tripos finds this one."""
    found = 0
    candidates = whole
    while candidates > 1:
        half = candidates // 2
        if fits(found + half):
            found += half
        candidates -= half
    return found
