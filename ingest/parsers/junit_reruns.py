"""Recognises retries, in the names of report files and among the cases of one suite.

A test is flaky if it failed and passed, and one of these shows a retry:
- In one case: `rerun`, `flakyFailure` or `flakyError`, or a skip whose message is JSON with `num_red` and `num_green`.
- In one suite: a pass after a failure, from pytest, Gradle or gotestsum, unless the name is prose that two tests can
  share; or the empty cases of pytest-rerunfailures.
- In two files: the same suite in one of PyTorch's report folders, or paths that differ only in an attempt, a word such
  as `rerun`, a random or timestamp part, or a last digit as in `scan_1.xml` (but not `gpu_1.xml`).
- In Jenkins: a pytest suite of only one test, which failed in the same stage.
"""

import re

from ingest.parsers.folding import GREEN, RED, SKIPPED, FileTries, Raised, ResultMerger

UNSAID = Raised(-2, "", "")
"""Stands for a failed try that left no text."""

# PyTorch gives each process a new file in the folder of the test file that it runs.
PYTORCH_FOLDER = re.compile(r"(?:^|/)(?:python-pytest|python-unittest|dist-[^/]+)/[^/]+/(?=[^/]+$)")
BAZEL_ATTEMPT = re.compile(r"(?:test_attempts/)?attempt_\d+\.xml$")
BAZEL_RUN = re.compile(r"[/_]run_\d+_of_\d+(?=/)")
RETRY_WORD = re.compile(r"(?<![a-z0-9])(?:retry|retries|rerun|attempt|try)[-_]?\d*(?![a-z0-9])")
RANDOM_PART = re.compile(r"(?<![a-z0-9])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})(?![a-z0-9])")
COUNTER = re.compile(r"(?:^|[-_])\d$")
NUMBERED_TARGET = re.compile(r"(?:gpu|dev|device|card|rank|node|cuda|rocm|python|py|jdk|java|\d)s?[-_]\d$")
SEPARATORS = re.compile(r"[-_./]+")


def retry_group(path: str) -> str:
    """Reduce a report's path to what its retries share, so that other targets' reports give something else."""
    path = path.lower().removesuffix(".gz")
    pytorch_folder = PYTORCH_FOLDER.search(path)
    if pytorch_folder:
        return path[: pytorch_folder.end()]
    path = BAZEL_RUN.sub("", BAZEL_ATTEMPT.sub("test.xml", path))
    folder, _, name = path.removesuffix(".xml").rpartition("/")
    name = RANDOM_PART.sub("", name)
    if not NUMBERED_TARGET.search(name):
        name = COUNTER.sub("", name)
    return SEPARATORS.sub("/", RETRY_WORD.sub("", f"{folder}/{name}")).strip("/")


class SilentReruns:
    """Finds the reruns in one pytest suite, where a try that failed and ran again is a case with nothing in it.

    The suite's `tests` counter leaves such tries out, which tells them from a test that was repeated on purpose.
    """

    def __init__(self, folder: ResultMerger, declared: int) -> None:
        self._merger = folder
        self._declared = declared
        self._histories: dict[int, tuple[FileTries, dict[str, list[int]]]] = {}

    def watch(self, tries: FileTries) -> dict[str, list[int]]:
        """Return the cases so far of each repeated test in `tries`, which `settle` will correct."""
        _, histories = self._histories.setdefault(id(tries), (tries, {}))
        return histories

    def note_repeat(self, tries: FileTries, name: str, earlier: int, seen: int) -> None:
        """Record one more case of a test that the suite has listed already."""
        self.watch(tries).setdefault(name, [earlier]).append(seen)

    def settle(self, cases: int) -> None:
        """Count the empty cases before a test's last as failed tries, if the suite has more cases than it counted."""
        if cases <= self._declared:
            return
        for tries, histories in self._histories.values():
            for name, (*earlier, last) in histories.items():
                reruns = earlier.count(GREEN)
                # pytest never runs a skipped test again, so such repeats have another cause.
                if reruns and SKIPPED not in earlier:
                    tries.seen[name] = last | RED
                    self._merger.add_error(tries, name, UNSAID, reruns)
