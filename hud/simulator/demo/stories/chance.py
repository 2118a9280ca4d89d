from collections.abc import Iterator
from random import Random


def evenly_random(random: Random, rate: float) -> Iterator[bool]:
    """True at about this rate. Dealing from a shuffled deck means that no seed leaves a story untold."""
    deck = [True, True] + [False] * (round(2 / rate) - 2)
    while True:
        yield from random.sample(deck, len(deck))
