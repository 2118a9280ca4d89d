"""How likely each commit is to be the culprit, given results that can be wrong.

Position 0 is the last good commit, and 1 to n are the suspects, oldest first. A hypothesis is the first position at
which the test is broken now. So 0 means the environment, and n + 1 that the failure does not reproduce.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hud.core.analysis.grouping import group_by

ENVIRONMENT_PRIOR = 0.03
ENVIRONMENT_PRIOR_AFTER_CHANGE = 0.4
NOT_REPRODUCED_PRIOR = 0.02
MISS_RATE = 0.002
"""How often a broken test passes."""
HOST_FAULT_RATES = {0.0: 0.94, 0.5: 0.03, 0.98: 0.03}
"""How often a host that nobody suspects yet fails the test by itself, with the prior probability of each rate."""
FLAKE_RATES = (0.002, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45)
FLAKE_RATE_PRIORS = (0.6, 0.12, 0.08, 0.07, 0.06, 0.04, 0.03)
DOCUMENTATION_WEIGHT = 0.1


class Result(NamedTuple):
    """Whether the test failed at a position. `host` is empty if unknown."""

    position: int
    failed: bool
    host: str = ""
    on_trunk: bool = False
    """It is one of trunk's own failures, from before the bisection."""


@dataclass(frozen=True)
class Priors:
    """What is known before any run."""

    weights: Sequence[float]
    """Each suspect's relative likelihood, oldest first."""
    environment_changed: bool = False
    past_failures: int = 0
    past_runs: int = 0
    """The test's record before the regression."""

    def hypotheses(self) -> list[float]:
        """Return the prior probability of each hypothesis."""
        environment = ENVIRONMENT_PRIOR_AFTER_CHANGE if self.environment_changed else ENVIRONMENT_PRIOR
        code = (1 - environment - NOT_REPRODUCED_PRIOR) / (sum(self.weights) or 1)
        return normalized([environment, *(code * weight for weight in self.weights), NOT_REPRODUCED_PRIOR])

    def flake_rates(self) -> list[float]:
        """Return the probability of each of `FLAKE_RATES`, given the test's record."""
        passes = self.past_runs - self.past_failures
        logs = [self.past_failures * math.log(rate) + passes * math.log1p(-rate) for rate in FLAKE_RATES]
        return normalized(
            [prior * math.exp(log - max(logs)) for prior, log in zip(FLAKE_RATE_PRIORS, logs, strict=True)]
        )


def suspect_weights(ranks: Sequence[int | None], only_documentation: Sequence[bool]) -> list[float]:
    """Return each suspect's relative likelihood.

    `ranks` count from 1 among the suspects that something points to, and are None for the rest. Those share as much
    again as all the suspects have by default, by 1 / rank, so that a wrong guess costs about one run.
    """
    total = sum(1 / rank for rank in ranks if rank)
    return [
        DOCUMENTATION_WEIGHT if is_documentation else 1 + (len(ranks) / rank / total if rank else 0)
        for rank, is_documentation in zip(ranks, only_documentation, strict=True)
    ]


def posterior(priors: Priors, results: Sequence[Result]) -> list[float]:
    """Return the probability of each hypothesis, by Bayes' rule.

    The flake rate and each host's health are unknown too, and are summed over. So passes and failures of one commit
    raise the flake rate, and failures that one host alone has seen count for little.
    """
    hosts = list(group_by(enumerate(results), lambda item: item[1].host or item[0]).values())
    rates = list(zip(FLAKE_RATES, priors.flake_rates(), strict=True))
    hypotheses = priors.hypotheses()
    not_reproduced = len(hypotheses) - 1

    def likelihood(first_broken: int) -> float:
        def is_broken(result: Result) -> bool:
            return result.position >= first_broken or (result.on_trunk and first_broken == not_reproduced)

        outcomes = [[(result.failed, is_broken(result)) for _, result in host] for host in hosts]
        return sum(share * math.prod(_host_likelihood(host, rate) for host in outcomes) for rate, share in rates)

    # The likelihood changes only past a position that has a result.
    changes = {0, not_reproduced, *(result.position + 1 for result in results)}
    likelihoods: list[float] = []
    for hypothesis in range(len(hypotheses)):
        likelihoods.append(likelihood(hypothesis) if hypothesis in changes else likelihoods[-1])
    return normalized([prior * value for prior, value in zip(hypotheses, likelihoods, strict=True)])


def _host_likelihood(outcomes: Sequence[tuple[bool, bool]], flake_rate: float) -> float:
    """Return the probability of one host's outcomes, each whether the test failed and whether it is broken there."""
    total = 0.0
    for fault_rate, share in HOST_FAULT_RATES.items():
        for failed, is_broken in outcomes:
            passes = (MISS_RATE if is_broken else 1) * (1 - flake_rate) * (1 - fault_rate)
            share *= 1 - passes if failed else passes
        total += share
    return total


def normalized(values: Sequence[float]) -> list[float]:
    """Scale the values so that they sum to 1."""
    total = sum(values)
    return [value / total for value in values]
