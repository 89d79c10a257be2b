"""The `paired` layout, token for token as the native learner makes it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import regex

REMEMBERED_TEXTS = 1 << 16
# Tripos goes by Unicode's properties. `str.isalnum` leaves out vowel signs, and `str.strip` takes four controls too.
WHITE_SPACE = "".join(regex.findall(r"\p{White_Space}", "".join(map(chr, range(0x3001)))))
IN_A_WORD = regex.compile(r"[\p{Alphabetic}\p{N}]{2}")


@dataclass(frozen=True)
class Arranged:
    ids: list[list[int]]
    """One sequence for each option."""
    types: list[list[int]]
    is_truncated: bool


class Paired:
    def __init__(self, tokenizer: Any, spec: dict[str, Any], max_length: int) -> None:
        self.ids = functools.lru_cache(REMEMBERED_TEXTS)(lambda text: tokenizer.encode(text, add_special_tokens=False))
        self.max_length = max_length
        self.fills_blank = spec["input.layout"].get("fill_blank")
        self.keeps_question_end = spec["input.keep_question_end"]
        # The special tokens are read off a pair that the tokenizer has framed itself.
        pair = tokenizer("a", "a", return_special_tokens_mask=True, return_token_type_ids=True)
        text = [index for index, is_special in enumerate(pair["special_tokens_mask"]) if not is_special]
        first, second = text[: len(text) // 2], text[len(text) // 2 :]
        parts = [slice(first[0]), slice(first[-1] + 1, second[0]), slice(second[-1] + 1, None)]
        self.open, self.between, self.close = (pair["input_ids"][part] for part in parts)
        self.frame_types = [pair["token_type_ids"][part] for part in parts]
        self.text_types = [pair["token_type_ids"][tokens[0]] for tokens in (first, second)]
        self.separator = self.between if spec["input.layout"].get("separate_question") else []
        self.frame_length = len(self.open) + len(self.between) + len(self.close)

    def shortest(self) -> int:
        return self.frame_length + len(self.separator) + 2

    def arrange(self, passage_text: str, question: str, option_texts: Sequence[str]) -> Arranged:
        text = question.strip(WHITE_SPACE)
        blank = only_blank(text) if self.fills_blank else None
        before = self.ids(text[: blank.start()].rstrip(WHITE_SPACE) if blank else text)
        after = self.ids(text[blank.end() :]) if blank else []
        separator = [] if blank else self.separator
        passage = self.ids(passage_text)
        # An option follows other text, and byte-level tokenizers make the space part of its first word.
        options = [self.ids(f" {option.strip(WHITE_SPACE)}".rstrip(" ")) for option in option_texts]

        room = self.max_length - self.frame_length - len(separator)
        longest = max(map(len, options))
        # When they alone don't fit, neither question nor option is cut below half of the room.
        question_kept = min(len(before) + len(after), max(room - longest, room // 2))
        question_cut = len(before) + len(after) - question_kept
        option_room = room - question_kept
        # Cut every option's passage alike, or a short option would see more of the evidence.
        passage_kept = min(len(passage), max(option_room - longest, 0))
        if self.keeps_question_end:
            after = after[max(question_cut - len(before), 0) :]
            before = before[question_cut:]
        before = before[:question_kept]
        after = after[: question_kept - len(before)]

        head = self.open + passage[:passage_kept] + self.between
        head_types = self.frame_types[0] + self.text_types[:1] * passage_kept + self.frame_types[1]
        tails = [before + separator + option[:option_room] + after for option in options]
        return Arranged(
            ids=[head + tail + self.close for tail in tails],
            types=[head_types + self.text_types[1:] * len(tail) + self.frame_types[2] for tail in tails],
            is_truncated=passage_kept < len(passage) or question_cut > 0 or longest > option_room,
        )


def only_blank(text: str) -> re.Match[str] | None:
    """A blank is a run of underscores, unless it is inside a word."""
    runs = re.finditer("_+", text)
    blanks = [run for run in runs if not IN_A_WORD.match(text[: run.start()][-1:] + text[run.end() :][:1])]
    return blanks[0] if len(blanks) == 1 else None
