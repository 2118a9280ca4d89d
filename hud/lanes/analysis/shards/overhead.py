"""Fits a test step's duration to the times in its report, which leave out imports and parallelism."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import mul, sub

Observation = tuple[float, int, float]
"""One shard's measurements: the seconds in its report, the number of its files, and the seconds of its test step."""
TERMS = ("scale", "per_file", "fixed")
CLOCK_ERROR = 1.0
"""GitHub times steps in whole seconds, so no fit is better than this."""
SCALE_BOUNDS = (0.01, 20.0)
MIN_SIZE_RATIO = 1.5
"""Shards must differ in size by this factor to distinguish a fixed cost from one that grows with the files."""


@dataclass(frozen=True)
class Overhead:
    """A linear model of a test step's seconds: `scale * reported seconds + per_file * files + fixed`."""

    scale: float = 1.0
    """Below one where files run side by side."""
    per_file: float = 0.0
    fixed: float = 0.0

    def step_seconds(self, seconds: float, files: int) -> float:
        """Predict the duration of a step whose report has these seconds and files."""
        return self.scale * seconds + self.per_file * files + self.fixed


def fit_overhead(shards: Sequence[Observation]) -> Overhead:
    """Return the model that best explains the shards' step times.

    Balanced shards look alike and fit many formulas, so a term is only used if it improves the Bayesian information
    criterion (BIC).
    """
    count = len(shards)
    sizes = [seconds for seconds, _, _ in shards]
    terms = len(TERMS) if max(sizes) >= MIN_SIZE_RATIO * min(sizes) else TERMS.index("fixed")

    def bic(overhead: Overhead, size: int) -> float:
        squares = sum((overhead.step_seconds(seconds, files) - step) ** 2 for seconds, files, step in shards)
        return count * math.log(max(squares / count, CLOCK_ERROR)) + size * math.log(count + 1)

    fits = []
    for size in range(min(terms, max(count - 1, 1)) + 1):
        for free in combinations(range(terms), size):
            overhead = _least_squares(shards, free)
            if overhead:
                fits.append((overhead, size))
    best, _ = min(fits, key=lambda fit: bic(*fit))
    return best


def _least_squares(shards: Sequence[Observation], free: Sequence[int]) -> Overhead | None:
    """Fit the terms whose indexes in `TERMS` are `free`, or return None if the data allow no sensible answer.

    The other terms keep their defaults.
    """
    sizes, files, steps = zip(*shards, strict=True)
    inputs = (sizes, files, [1] * len(shards))
    unexplained = steps if TERMS.index("scale") in free else list(map(sub, steps, sizes))
    columns = [*(inputs[term] for term in free), unexplained]
    # Solve the normal equations by Gauss-Jordan elimination.
    size = len(free)
    system = [[sum(map(mul, columns[i], columns[j])) for j in range(size + 1)] for i in range(size)]
    diagonal = [system[i][i] for i in range(size)]
    for i in range(size):
        if system[i][i] <= 1e-9 * diagonal[i]:
            return None
        pivot = [value / system[i][i] for value in system[i]]
        system = [[value - row[i] * step for value, step in zip(row, pivot, strict=True)] for row in system]
        system[i] = pivot
    overhead = Overhead(**{TERMS[term]: row[-1] for term, row in zip(free, system, strict=True)})
    sensible = SCALE_BOUNDS[0] <= overhead.scale <= SCALE_BOUNDS[1] and min(overhead.per_file, overhead.fixed) >= 0
    return overhead if sensible else None
