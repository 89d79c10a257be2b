#!/usr/bin/env python3
"""A difficulty for Tripos: the Flesch-Kincaid grade of each question's passage. It suits English."""

import functools
import json
import re
import sys

WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
SENTENCE_END = re.compile(r"(?<!\d)[.!?]+|[.!?]+(?!\d)")
VOWELS = re.compile(r"[aeiouy]+")
SILENT_ENDING = re.compile(r"(?:[^aeiouyl]e|[^aeiouydt]ed)$")


def syllables(word: str) -> int:
    """An estimate: runs of vowels, less a silent ending."""
    return max(1, len(VOWELS.findall(word)) - bool(SILENT_ENDING.search(word)))


@functools.lru_cache(maxsize=1)  # A passage's questions come one after another.
def grade(text: str) -> float:
    sentences = [words for part in SENTENCE_END.split(text.lower()) if (words := WORD.findall(part))]
    words = [word for sentence in sentences for word in sentence]
    if not words:
        return 0.0
    return 0.39 * len(words) / len(sentences) + 11.8 * sum(map(syllables, words)) / len(words) - 15.59


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        asked = json.loads(line)
        print(json.dumps({"difficulty": grade(asked["passage"] or asked["question"])}))
