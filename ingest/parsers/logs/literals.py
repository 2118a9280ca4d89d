"""Computes which pieces of plain text a line must contain to match a pattern."""

import re
from typing import NamedTuple

MAX_SPELLINGS = 40
RARE_ENOUGH = 18
TOKEN = re.compile(r"\(\?i\)|\((?:\?P<\w+>|\?i?:)?|\[\^?(?:\\.|[^\]\\])+\]|\\.|(?:[*+?]|\{[\d,]+\})\??|.")
SMALL_CLASS = re.compile(r"\[([^\^\\\-]{1,4})\]")
EMPTY = frozenset({""})
DIGITS = frozenset("0123456789")
BYTE_WEIGHTS = dict.fromkeys(b" 0123456789", 0.5) | dict.fromkeys(b"abcdefghijklmnopqrstuvwxyz:", 1.0)


class _Piece(NamedTuple):
    spellings: frozenset[str] | None
    """Every text that it can match, when there are few."""
    required: frozenset[str]
    """Every match contains one of these."""


def required_literals(pattern: str) -> frozenset[str]:
    """Return texts of which a matching line holds at least one, if the line is given a newline at each end.

    Case is the caller's business. Reads only the syntax that the built-in rules use.
    """
    return _alternatives(TOKEN.findall(pattern)[::-1]).required


def _alternatives(tokens: list[str]) -> _Piece:
    """Consume a reversed list of tokens, up to and including the bracket that closes the group."""
    branches = [_sequence(tokens)]
    while tokens and tokens.pop() == "|":
        branches.append(_sequence(tokens))
    spellings = [branch.spellings for branch in branches if branch.spellings is not None]
    return _Piece(
        frozenset[str]().union(*spellings) if len(spellings) == len(branches) else None,
        frozenset[str]().union(*(branch.required for branch in branches)),
    )


def _sequence(tokens: list[str]) -> _Piece:
    """Consume one alternative. `run` holds the spellings of the plain text that has just been read."""
    candidates = []
    run = EMPTY
    whole = True
    while tokens and tokens[-1] not in ("|", ")"):
        spellings, required = _atom(tokens)
        repeat = tokens.pop() if tokens and tokens[-1][0] in "*+?{" else ""
        if repeat.startswith("?"):
            spellings = spellings and spellings | EMPTY
            required = EMPTY
            repeat = ""
        elif repeat and not repeat.startswith("+"):
            spellings = None
            required = EMPTY
        candidates += [required, run]
        if spellings is None or len(run) * len(spellings) > MAX_SPELLINGS:
            run = spellings or EMPTY
            whole = False
        else:
            run = frozenset(start + end for start in run for end in spellings)
        if repeat and spellings:
            candidates.append(run)
            run = spellings
            whole = False
    return _Piece(run if whole else None, max([*candidates, run], key=_rarity))


def _atom(tokens: list[str]) -> _Piece:
    token = tokens.pop()
    if token in ("(?i)", r"\b"):
        return _Piece(EMPTY, EMPTY)
    if token.startswith("("):
        return _alternatives(tokens)
    small = SMALL_CLASS.fullmatch(token)
    if small:
        return _Piece(frozenset(small[1]), frozenset(small[1]))
    if token == r"\d":
        return _Piece(DIGITS, DIGITS)
    if token == "." or token.startswith("[") or (token.startswith("\\") and token[1].isalnum()):
        return _Piece(None, EMPTY)
    text = frozenset({"\n" if token in ("^", "$") else token[-1]})
    return _Piece(text, text)


def _rarity(texts: frozenset[str]) -> tuple[float, int]:
    return min(*map(_weight, texts), RARE_ENOUGH), -len(texts)


def _weight(text: str) -> float:
    """Estimate how rare a text is. Logs are mostly spaces, digits, small letters and colons."""
    return sum(BYTE_WEIGHTS.get(byte, 1.5) for byte in text.encode())
