"""The statistics that the rules rest on."""

import math
from collections.abc import Mapping, Sequence

from hud.triage.analysis.thresholds import THRESHOLDS

Z_95 = 1.96
MAX_EXACT_STEPS = 200_000


def wilson_interval(hits: float, trials: float) -> tuple[float, float]:
    """The 95% interval of a rate."""
    if not trials:
        return 0.0, 1.0
    rate = hits / trials
    weight = Z_95**2 / trials
    middle = rate + weight / 2
    spread = math.sqrt(weight * (rate * (1 - rate) + weight / 4))
    return max(0.0, (middle - spread) / (1 + weight)), min(1.0, (middle + spread) / (1 + weight))


def clean_runs_needed(failures: int, runs: int, fewest: int = THRESHOLDS.clean_runs) -> int:
    """To show that something has stopped which struck `failures` times, at least once, in `runs`."""
    return max(fewest, math.ceil(THRESHOLDS.missed_flakes / wilson_interval(failures, max(runs, failures))[0]))


def poisson_binomial_tail(count: int, chances: Sequence[float]) -> float:
    """The Poisson-binomial tail. For very many trials it is Chernoff's bound, which errs towards innocence."""
    if count <= 0:
        return 1.0
    if count * len(chances) > MAX_EXACT_STEPS:
        mean = sum(chances)
        return math.exp(count - mean + count * math.log(mean / count)) if count > mean else 1.0
    exactly = [1.0] + [0.0] * (count - 1)
    tail = 0.0
    for chance in chances:
        tail += exactly[-1] * chance
        exactly = [same * (1 - chance) + fewer * chance for same, fewer in zip(exactly, [0.0, *exactly], strict=False)]
    return tail


def fisher_p_value(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """One-sided: the chance that at least `failures` of all the failures fall among `runs`."""
    total = failures + other_failures
    ways = sum(math.comb(runs, own) * math.comb(other_runs, total - own) for own in range(failures, total + 1))
    return ways / math.comb(runs + other_runs, total)


def benjamini_hochberg(chances: Mapping[str, float], rate: float) -> set[str]:
    """Those that pass the Benjamini-Hochberg procedure."""
    ranked = sorted(chances, key=lambda name: chances[name])
    passing = [rank for rank, name in enumerate(ranked, 1) if chances[name] <= rate * rank / len(ranked)]
    return set(ranked[: max(passing, default=0)])
