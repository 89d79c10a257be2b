"""The `prompt` layout and its normalisation, token for token as the native learner makes them."""

import json
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import regex
import tokenizers

from .chat import ChatTemplate, Context
from .paired import WHITE_SPACE, only_blank

TEMPLATES = {
    "cloze": "{passage}\nQuestion: {question}\nAnswer:",
    "letter": "{passage}\nQuestion: {question}\n{options}\nAnswer:",
}
IN_A_WORD = regex.compile(r"[\p{Alphabetic}\p{N}]")
APART = regex.compile(r"[\p{White_Space}\p{Alphabetic}\p{N}]")

Lines = list[list[str]]
"""Each line's pieces: a text, then a mark and a text in turn."""
Reply = tuple[str, str]
"""What the model says to choose an option: a start that is only read, and what is scored."""


@dataclass
class Continued:
    tokens: list[int]
    start: int
    """Where the continuation starts."""
    alone: str = ""
    """What is scored where there is no context."""
    weight: float = 1.0
    """What its log-probability counts in the option's score."""


class Wording:
    """A prompt's text, and the reply that each option stands for."""

    def __init__(self, layout: dict[str, Any], omit: Sequence[str], specials: dict[str, int]) -> None:
        self.style = layout.get("style", "cloze")
        self.system = layout.get("system")
        self.fills_blank = layout.get("fill_blank")
        self.omit = omit
        self.specials = specials
        template = layout.get("template")
        self.whole = self.parse(template or TEMPLATES[self.style])
        self.before_question = self.parse(template.split("{question}")[0] if template else "{passage}\n")
        self.shots = []
        for shot in layout.get("examples", []):
            passage, question = ("" if part in omit else shot[part] for part in ("passage", "question"))
            answer = "".join(self.replies(passage, question, shot["options"])[shot["label"]])
            self.shots.append((passage, question, shot["options"], answer))
        self.chat = None
        if layout.get("chat"):
            self.chat = ChatTemplate(layout["chat_template"], layout["chat_template_kwargs"], specials)

    def parse(self, template: str) -> Lines:
        marks = [*map(re.escape, sorted(self.specials, key=len, reverse=True)), r"\{[a-z_]+\}"]
        return [re.split(f"({'|'.join(marks)})", line) for line in re.findall(r"[^\n]*\n|[^\n]+", template)]

    def context(self, passage: str, question: str, options: Sequence[str]) -> Context:
        """It ends where a reply starts."""
        if self.chat:
            turns = [("system", self.system)] if self.system else []
            for *asked, answer in self.shots:
                turns += [("user", self.ask([""], self.whole, *asked)[0]), ("assistant", answer)]
            return self.chat.render([*turns, ("user", self.ask([""], self.whole, passage, question, options)[0])])
        context: Context = [f"{self.system}\n\n" if self.system else ""]
        for *asked, answer in self.shots:
            context = extended(self.lead_to_reply(context, *asked), f"{answer}\n\n")
        return self.lead_to_reply(context, passage, question, options)

    def replies(self, passage: str, question: str, options: Sequence[str]) -> list[Reply]:
        around = self.around_blank(question)
        if not around:
            return [("", choice) for choice in (options if self.style == "cloze" else letters(len(options)))]
        before, after = around
        stripped = [option.strip(WHITE_SPACE) for option in options]
        if passage.strip(WHITE_SPACE) or "passage" in self.omit or not after:
            return [(before, option + after) for option in stripped]
        return [(before + option + " " * after.startswith(" "), after.removeprefix(" ")) for option in stripped]

    def around_blank(self, question: str) -> tuple[str, str] | None:
        blank = only_blank(question) if self.fills_blank else None
        if not blank:
            return None
        before = question[: blank.start()].lstrip(WHITE_SPACE)
        after = question[blank.end() :]
        before = before.rstrip(WHITE_SPACE) + " " * bool(APART.match(before[-1:]))
        return before, " " * bool(APART.match(after)) + after.strip(WHITE_SPACE) if IN_A_WORD.search(after) else ""

    def lead_to_reply(self, context: Context, passage: str, question: str, options: Sequence[str]) -> Context:
        if self.around_blank(question):
            return self.ask(context, self.before_question, passage, question, options)
        context = self.ask(context, self.whole, passage, question, options)
        return context if str(context[-1]).endswith(tuple(WHITE_SPACE)) else extended(context, " ")

    def ask(self, context: Context, lines: Lines, passage: str, question: str, options: Sequence[str]) -> Context:
        fields = {"{passage}": passage, "{question}": question}
        if any("{options}" in line[1::2] for line in lines):
            lettered = zip(letters(len(options)), options, strict=True)
            fields["{options}"] = "\n".join(f" {letter}. {option}" for letter, option in lettered)
        for line in lines:
            if line[1::2] == ["{passage}"] and not passage.strip(WHITE_SPACE):
                continue
            context = extended(context, line[0])
            for mark, text in zip(line[1::2], line[2::2], strict=True):
                is_special = mark in self.specials
                context = (
                    [*context, self.specials[mark], text] if is_special else extended(context, fields[mark] + text)
                )
        return context


class Prompted:
    def __init__(self, tokenizer: Any, settings: dict[str, Any]) -> None:
        """`settings` is what `tripos.json` holds."""
        self.tokenizer = tokenizer
        self.normalize = settings["head"].get("normalize", "none")
        self.first_token: int = settings["first_token"]
        # The last token is only predicted, and never read.
        self.room: int = settings["input"]["max_length"] + 1
        self.added = tokenizer.added_tokens_decoder
        specials = {token.content: index for index, token in self.added.items() if token.special and token.content}
        self.wording = Wording(settings["input"]["layout"], settings["input"]["omit"], specials)
        single = tokenizer("a", return_special_tokens_mask=True)
        opening = single["input_ids"][: single["special_tokens_mask"].index(0)]
        self.opening: list[int] = [] if self.wording.chat else opening
        # SentencePiece opens a text with a space, and not one that follows a special token.
        definition = json.loads(tokenizer.backend_tokenizer.to_str())
        steps = json.dumps(definition["pre_tokenizer"])
        definition["pre_tokenizer"] = json.loads(steps.replace('_scheme": "first"', '_scheme": "never"'))
        self.continuing = tokenizers.Tokenizer.from_str(json.dumps(definition))
        self.continuing.encode_special_tokens = True

    def arrange(self, passage: str, question: str, options: Sequence[str]) -> list[list[Continued]]:
        """For each option, the texts whose weighted log-probabilities add up to its score."""
        replies = self.wording.replies(passage, question, options)

        def with_passage(length: int) -> list[Continued]:
            context = self.wording.context(passage[:length], question, options)
            return [self.continued(context, reply) for reply in replies]

        def fits(texts: list[Continued]) -> bool:
            return all(len(text.tokens) <= self.room for text in texts)

        texts = with_passage(len(passage))
        if not fits(texts):
            texts = with_passage(fitting_length(len(passage), lambda length: fits(with_passage(length))))
            self.cut_to_fit(texts)
        for text, (_, scored) in zip(texts, replies, strict=True):
            lengths = {"characters": max(len(scored), 1), "tokens": len(text.tokens) - text.start}
            text.weight /= lengths.get(self.normalize, 1)
        if self.normalize != "pmi":
            return [[text] for text in texts]
        bare = ([self.first_token, *self.alone(text.alone)][: self.room] for text in texts)
        return [[text, Continued(tokens, 1, weight=-1.0)] for text, tokens in zip(texts, bare, strict=True)]

    def cut_to_fit(self, texts: list[Continued]) -> None:
        """Options keep up to half of the room, and the context its end."""
        shared = min(text.start for text in texts)
        longest = max(len(text.tokens) for text in texts) - shared
        cut = shared - min(shared, max(self.room - longest, self.room // 2))
        for text in texts:
            context = text.tokens[cut : text.start][: self.room - 1]
            text.tokens = (context + text.tokens[text.start :])[: self.room]
            text.start = len(context)

    def continued(self, context: Context, reply: Reply) -> Continued:
        """White space at the context's end goes to the continuation, which is what lies past the context's count."""
        given, scored = reply
        start = f"{context[-1]}{given}"
        read = start.rstrip(WHITE_SPACE)
        with_gap = start[len(read) :] + scored
        own = self.ids([*context[:-1], read])
        rest = self.ids([*context[:-1], start + scored])[len(own) :] or self.alone(with_gap)
        own = own or [self.first_token]
        return Continued(own + rest, len(own), scored if self.wording.chat else with_gap)

    def ids(self, context: Context) -> list[int]:
        ids: list[int] = []
        for text, after in zip(context[::2], [*map(int, context[1::2]), None], strict=True):
            piece = str(text).lstrip(WHITE_SPACE) if ids and self.added[ids[-1]].rstrip else str(text)
            piece = piece.rstrip(WHITE_SPACE) if after is not None and self.added[after].lstrip else piece
            ids += self.continuing.encode(piece, add_special_tokens=False).ids if ids else self.encode(piece)
            ids += [] if after is None else [after]
        # A template may have the opening token already.
        return ids if ids[: len(self.opening)] == self.opening else self.opening + ids

    def alone(self, continuation: str) -> list[int]:
        return self.encode(continuation) or [self.first_token]

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))


def extended(context: Context, text: str) -> Context:
    return [*context[:-1], f"{context[-1]}{text}"]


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
