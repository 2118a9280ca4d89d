"""A sharded test suite on a pool of uneven hosts, to try the shard planner on. It shares no code with the planner."""

from dataclasses import dataclass
from math import ceil
from random import Random
from typing import NamedTuple

STYLES = {
    "whole files": {},
    "split files": {"split_above": 600},
    "two files at once": {"split_above": 600, "parallel": 2},
}
"""Arguments of `ShardedSuite`."""


class Shard(NamedTuple):
    """One finished shard: its host, and its seconds in the queue, in set-up and in tests."""

    host: int
    queue: int
    setup: int
    test: int
    files: dict[int, float]
    """The seconds that its report gives for each test file."""

    @property
    def end(self) -> int:
        """The seconds from the start of the run to the end of this shard."""
        return self.queue + self.setup + self.test


@dataclass
class ShardedSuite:
    """A seeded test suite that can be run with any number of shards and hosts.

    As in PyTorch, files are dealt out by the times of an earlier run.
    """

    seed: int
    split_above: int | None = None
    parallel: int = 1
    file_count: int = 250

    def __post_init__(self) -> None:
        random = Random(self.seed)
        self._random = random
        self._seconds = [min(random.lognormvariate(4.4, 1.4), 5000) for _ in range(self.file_count)]
        self._speeds = [random.uniform(0.95, 1.05) for _ in range(64)]
        self._startup = random.uniform(5, 25)
        self._fixed = random.uniform(0, 240)
        self._setup = random.uniform(240, 900)

    def run(self, shards: int, hosts: int) -> list[Shard]:
        """Simulate one run, in which each shard takes the host that is free first."""
        random = self._random
        free_at = {host: random.lognormvariate(4.3, 0.7) for host in random.sample(range(hosts), min(shards, hosts))}
        done = []
        for pieces in self._deal(shards):
            host = min(free_at, key=free_at.__getitem__)
            files: dict[int, float] = {}
            processes = [0.0] * self.parallel
            for file, share in pieces:
                seconds = share * self._seconds[file] * self._speeds[host] * random.lognormvariate(0, 0.06)
                files[file] = files.get(file, 0) + seconds
                processes[processes.index(min(processes))] += self._startup + seconds
            setup = self._setup * random.lognormvariate(0, 0.15)
            done.append(Shard(host, round(free_at[host]), round(setup), round(self._fixed + max(processes)), files))
            free_at[host] = done[-1].end + random.uniform(5, 40)
        return done

    def _deal(self, shards: int) -> list[list[tuple[int, float]]]:
        """Assign files to shards, longest first. Return each shard's pairs of a file and its share of that file."""
        pieces = []
        for file, seconds in enumerate(self._seconds):
            estimate = seconds * self._random.lognormvariate(0, 0.06)
            count = ceil(estimate / self.split_above) if self.split_above else 1
            pieces += [(estimate / count, file, 1 / count)] * count
        dealt: list[list[tuple[int, float]]] = [[] for _ in range(shards)]
        loads = [0.0] * shards
        for estimate, file, share in sorted(pieces, reverse=True):
            emptiest = loads.index(min(loads))
            loads[emptiest] += estimate + self._startup
            dealt[emptiest].append((file, share))
        return dealt
