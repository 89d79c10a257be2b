"""Messages in a chat template, as the native learner renders them: what a message holds stays text."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment

from .paired import WHITE_SPACE

ESCAPE = "\ufdd0"
"""A special token in a message goes through the template as its number between two of these."""
DAY = datetime(2024, 7, 26)

Context = list[str | int]
"""Texts, with a special token's id between each two. Only a template can put one there."""


class ChatTemplate:
    def __init__(self, source: str, variables: dict[str, Any], specials: dict[str, int]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["trim"] = lambda text, characters=WHITE_SPACE: str(text).strip(characters)
        known = {"tools": None, "documents": None, "strftime_now": DAY.strftime}
        self.template = environment.from_string(source, known | variables)
        self.specials = specials
        self.marks = sorted([*specials, ESCAPE], key=len, reverse=True)

    def render(self, turns: Sequence[tuple[str, Any]]) -> Context:
        """Each turn is a role and a text. It ends where the assistant's reply starts."""
        any_mark = "|".join(map(re.escape, self.marks))
        messages = [{"role": role, "content": re.sub(any_mark, self.escape, text)} for role, text in turns]
        text = self.template.render(messages=messages, add_generation_prompt=True)
        context: Context = []
        done = 0
        for found in re.finditer(any_mark, text):
            if found[0] != ESCAPE:
                context += [self.unescape(text[done : found.start()]), self.specials[found[0]]]
                done = found.end()
        return [*context, self.unescape(text[done:])]

    def escape(self, found: re.Match[str]) -> str:
        return f"{ESCAPE}{self.marks.index(found[0])}{ESCAPE}"

    def unescape(self, text: str) -> str:
        return re.sub(f"{ESCAPE}([0-9]+){ESCAPE}", lambda found: self.marks[int(found[1])], text)
