"""Bisection's accuracy and cost on simulated regressions, beside plain halving with whole jobs.

Both methods meet the same regressions. It measures the search alone: tests/bisection has the path through GitHub.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

from hud.bisection.analysis.probabilities import Priors, Result, posterior, suspect_weights
from hud.bisection.analysis.search import Cause, Discounted, decide, expected_runs

MAX_SUSPECTS = 32
MAX_FLAKE_RATE = 0.2
HOSTS = 7
BAD_HOST = "0"
TRUNK_FAILURES = 3
BUILD_FAILURE_RATE = 0.03
LOST_RUNNER_RATE = 0.02
SHARDS = 6
SETUP_HOURS = 0.15
TEST_HOURS = 1.5
FILE_HOURS = 0.1
WHOLE_RUN_HOURS = SHARDS * (SETUP_HOURS + TEST_HOURS)
FILTERED_RUN_HOURS = SHARDS * SETUP_HOURS + FILE_HOURS
"""Every shard still starts, and one runs the failing file."""


class Regression:
    """One regression with its true cause, and a fleet that runs its test. Positions are those of the search."""

    def __init__(self, seed: str) -> None:
        random = self.random = Random(seed)
        self.suspects = random.randint(2, MAX_SUSPECTS)
        self.flake_rate = random.uniform(0, MAX_FLAKE_RATE)
        self.fault_rate = random.uniform(0.5, 1)
        self.host_is_suspect = random.random() < 0.5
        # A host that fails fast is free more often.
        self.host_shares = [random.uniform(1, 3), *[1] * (HOSTS - 1)]
        is_environment = random.random() < 0.15
        self.first_broken = 0 if is_environment else random.randint(1, self.suspects)
        # Logs miss some changes of the environment, and show many that do no harm.
        changed = random.random() < (0.8 if is_environment else 0.2)
        past_runs = random.randint(10, 100)
        past_failures = sum(random.random() < self.flake_rate for _ in range(past_runs))
        self.trunk = self._trunk_failures()
        self.priors = Priors(self._weights(), changed, past_failures, past_runs)

    def _trunk_failures(self) -> list[Result]:
        """Return trunk's failures. The first may be a flake, with the culprit after it."""
        count = self.random.randint(1, min(TRUNK_FAILURES, self.suspects))
        earlier = sorted(self.random.sample(range(1, self.suspects), count - 1))
        results = []
        for position in [*earlier, self.suspects]:
            host = self._host()
            while position >= self.first_broken and host == BAD_HOST and self.host_is_suspect:
                host = self._host()
            if self._fails(position, host) and not (host == BAD_HOST and self.host_is_suspect):
                results.append(Result(position, True, host, on_trunk=True))
        return results

    def _weights(self) -> list[float]:
        """Rank a few suspects. The culprit is among them half of the time."""
        positions = range(1, self.suspects + 1)
        pointed = self.random.sample(positions, self.random.randint(0, min(4, self.suspects)))
        if self.first_broken and self.first_broken not in pointed and self.random.random() < 0.5:
            pointed.insert(self.random.randint(0, len(pointed)), self.first_broken)
        ranks = [pointed.index(position) + 1 if position in pointed else None for position in positions]
        documentation = [
            not rank and self.random.random() < (0.02 if position == self.first_broken else 0.15)
            for position, rank in zip(positions, ranks, strict=True)
        ]
        return suspect_weights(ranks, documentation)

    def _host(self) -> str:
        return str(self.random.choices(range(HOSTS), self.host_shares)[0])

    def _fails(self, position: int, host: str) -> bool:
        by_host = host == BAD_HOST and self.random.random() < self.fault_rate
        return position >= self.first_broken or by_host or self.random.random() < self.flake_rate

    def run(self, position: int) -> Result | Discounted:
        """Run the test at a position. A failed build or a lost runner gives no result."""
        if self.random.random() < BUILD_FAILURE_RATE:
            return Discounted(position, may_be_commit=True)
        if self.random.random() < LOST_RUNNER_RATE:
            return Discounted(position, may_be_commit=False)
        host = self._host()
        return Result(position, self._fails(position, host), host)


@dataclass
class Score:
    """One method's outcomes, and the runs that each regression took on GPUs."""

    outcomes: Counter[str] = field(default_factory=Counter)
    runs: list[int] = field(default_factory=list)

    def add(self, regression: Regression, named: int | None, runs: int) -> None:
        """Count one search, which named a commit, the environment (0) or nothing."""
        if named == regression.first_broken:
            self.outcomes["right"] += 1
        else:
            self.outcomes["innocent commit" if named else "no cause" if named is None else "environment, wrongly"] += 1
        self.runs.append(runs)

    def describe(self) -> str:
        """Format the shares of the outcomes and the mean number of runs."""
        shares = ", ".join(f"{name} {count / len(self.runs):.2%}" for name, count in self.outcomes.most_common())
        return f"{shares}; {fmean(self.runs):.1f} runs"


def bisect(regression: Regression) -> tuple[int | None, int]:
    """Return what the product's search names, and its runs on GPUs."""
    results = list(regression.trunk)
    discounted: list[Discounted] = []
    runs = 0
    while not (decision := decide(regression.priors, results, discounted)).cause:
        outcome = regression.run(decision.position or 0)
        runs += not (isinstance(outcome, Discounted) and outcome.may_be_commit)
        if isinstance(outcome, Discounted):
            discounted.append(outcome)
        elif outcome.host == BAD_HOST and regression.host_is_suspect:
            discounted.append(Discounted(outcome.position, may_be_commit=False))
        else:
            results.append(outcome)
    return {Cause.CODE: decision.position, Cause.ENVIRONMENT: 0}.get(decision.cause), runs


def halve(regression: Regression) -> tuple[int, int]:
    """Return what plain halving names, and its runs on GPUs. It repeats only a run that gave no result."""
    good, bad = 0, regression.trunk[0].position
    runs = 0
    while bad - good > 1:
        outcome = regression.run((good + bad) // 2)
        runs += not (isinstance(outcome, Discounted) and outcome.may_be_commit)
        if isinstance(outcome, Result):
            good, bad = (good, outcome.position) if outcome.failed else (outcome.position, bad)
    return bad, runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regressions", type=int, default=200, help="for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(1000, 1020)))
    options = parser.parse_args()
    ours, halving = Score(), Score()
    estimates = []
    for seed in options.seeds:
        before = ours.outcomes.copy()
        for number in range(options.regressions):
            regression = Regression(f"{seed} {number}")
            estimates.append(expected_runs(regression.priors, posterior(regression.priors, regression.trunk)))
            ours.add(regression, *bisect(regression))
            halving.add(regression, *halve(Regression(f"{seed} {number}")))
        print(f"seed {seed}: {dict((ours.outcomes - before).most_common())}")
    runs = fmean(ours.runs)
    print(f"bisection: {ours.describe()} (planned {fmean(estimates):.1f}, most {max(ours.runs)})")
    print(f"  {runs * FILTERED_RUN_HOURS:.1f} GPU-hours with one file, {runs * WHOLE_RUN_HOURS:.1f} with whole jobs")
    print(f"halving:   {halving.describe()}")
    print(f"  {fmean(halving.runs) * WHOLE_RUN_HOURS:.1f} GPU-hours with whole jobs")


if __name__ == "__main__":
    main()
