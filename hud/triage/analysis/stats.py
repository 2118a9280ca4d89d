"""The statistics that the rules rest on."""

import math
from collections.abc import Mapping, Sequence

from hud.triage.analysis.thresholds import THRESHOLDS

Z_95 = 1.96
MAX_EXACT_STEPS = 200_000


def wilson_interval(hits: float, trials: float) -> tuple[float, float]:
    """Return the 95% Wilson confidence interval of the rate `hits / trials`."""
    if not trials:
        return 0.0, 1.0
    rate = hits / trials
    weight = Z_95**2 / trials
    middle = rate + weight / 2
    margin = math.sqrt(weight * (rate * (1 - rate) + weight / 4))
    return max(0.0, (middle - margin) / (1 + weight)), min(1.0, (middle + margin) / (1 + weight))


def clean_runs_needed(failures: int, runs: int, fewest: int = THRESHOLDS.clean_runs) -> int:
    """Return how many clean runs show that a fault has stopped, if it failed `failures` (1 or more) of `runs`."""
    lowest_rate, _ = wilson_interval(failures, max(runs, failures))
    return max(fewest, math.ceil(THRESHOLDS.missed_flakes / lowest_rate))


def streak_probability(length: int, failures: int, passes: int) -> float:
    """Return the probability of `length` failures in a row, if the rate is the one behind these other results.

    The rate is itself uncertain. Its prior is Beta(0.3, 0.5), as in LUCI Analysis's change points.
    """
    return math.prod((failures + earlier + 0.3) / (failures + passes + earlier + 0.8) for earlier in range(length))


def poisson_binomial_tail(count: int, chances: Sequence[float]) -> float:
    """Return the probability of at least `count` hits in independent trials with the given probabilities.

    For very many trials it returns Chernoff's bound, which errs towards innocence.
    """
    if count <= 0:
        return 1.0
    if count * len(chances) > MAX_EXACT_STEPS:
        mean = sum(chances)
        return math.exp(count - mean + count * math.log(mean / count)) if count > mean else 1.0
    exactly = [1.0] + [0.0] * (count - 1)  # exactly[n] is the probability of n hits so far.
    tail = 0.0
    for probability in chances:
        tail += exactly[-1] * probability
        exactly = [
            same * (1 - probability) + fewer * probability
            for same, fewer in zip(exactly, [0.0, *exactly], strict=False)
        ]
    return tail


def fisher_p_value(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """Return the one-sided p-value of Fisher's exact test: that `failures` or more of all failures are in `runs`."""
    total = failures + other_failures
    ways = sum(math.comb(runs, count) * math.comb(other_runs, total - count) for count in range(failures, total + 1))
    return ways / math.comb(runs + other_runs, total)


def benjamini_hochberg(chances: Mapping[str, float], rate: float) -> set[str]:
    """Return the names whose p-values (`chances`) are significant at the false discovery `rate`."""
    ranked = sorted(chances, key=lambda name: chances[name])
    passing = [rank for rank, name in enumerate(ranked, 1) if chances[name] <= rate * rank / len(ranked)]
    return set(ranked[: max(passing, default=0)])
