"""Calls the command, with its progress shown and Ctrl-C passed on."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ._binary import binary

Json = dict[str, Any]

INTERRUPTED = 130


class TriposError(Exception):
    """The command refused or failed. The message is its own, and `status` is its exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Reply:
    status: int
    stdout: bytes
    stderr: list[str]

    def json(self) -> Json:
        """What the command printed, or else its error raised."""
        if self.status != 0:
            raise TriposError(self._error(), self.status)
        printed: Json = json.loads(self.stdout)
        return printed

    def _error(self) -> str:
        first = next((index for index, line in enumerate(self.stderr) if line.startswith("error: ")), None)
        if first is not None:
            return "".join(self.stderr[first:]).removeprefix("error: ").rstrip()
        ending = f"by signal {-self.status}" if self.status < 0 else f"with status {self.status}"
        return "".join([f"tripos ended {ending}\n", *self.stderr[-10:]]).rstrip()


def call(command: str, targets: Iterable[str | os.PathLike[str]], flags: Mapping[str, object]) -> Reply:
    words = [str(binary()), command, "--json", *_words(flags), "--", *(os.fspath(one) for one in targets)]
    stderr: list[str] = []
    # A file, since a pipe would fill up while stderr is being read.
    with tempfile.TemporaryFile() as stdout:
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        ) as process:
            try:
                _relay(process, stderr)
            except BaseException:
                _stop(process, stderr)
                raise
        if process.returncode == INTERRUPTED:
            raise KeyboardInterrupt
        stdout.seek(0)
        return Reply(process.returncode, stdout.read(), stderr)


def _words(flags: Mapping[str, object]) -> list[str]:
    """`token_budget=512` is `--token-budget=512`, True is a bare flag, and a list repeats its flag."""
    words = []
    for key, given in flags.items():
        flag = "--" + key.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return words


def _relay(process: subprocess.Popen[str], lines: list[str]) -> None:
    """A notebook shows what goes through `sys.stderr`, and may not show what a child writes itself."""
    for line in process.stderr or []:
        lines.append(line)
        print(line, end="", file=sys.stderr, flush=True)
    process.wait()


def _stop(process: subprocess.Popen[str], lines: list[str]) -> None:
    """Waits for the trials to save their state, unless a second Ctrl-C comes."""
    try:
        # A terminal signals the whole process group, and some notebooks only Python. The command would take that
        # SIGINT for a second Ctrl-C if ours overtook it, so it gets a moment, and then SIGTERM.
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=0.5)
        process.terminate()
        _relay(process, lines)
    except BaseException:
        process.kill()
        process.wait()
        raise
