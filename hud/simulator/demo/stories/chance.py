"""Randomness that shows every story under every seed."""

from collections.abc import Iterator
from random import Random


def evenly_random(random: Random, rate: float) -> Iterator[bool]:
    """Yield True at about this rate, forever.

    The values are dealt from a shuffled deck, so that no seed leaves a story out.
    """
    deck = [True, True] + [False] * (round(2 / rate) - 2)
    while True:
        yield from random.sample(deck, len(deck))
