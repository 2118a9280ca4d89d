"""A comparison as CSV rows, in the columns of the parity reports of ROCm's PyTorch team."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hud.parity.analysis.pairing import PairedFile, split_name
from hud.parity.analysis.tally import Categories
from ingest.records.results import join_test_id

HEADER = (
    "test_file",
    "test_class",
    "test_name",
    "test_config",
    "skip_reason",
    "assignee",
    "comments",
    "status_rocm",
    "message_rocm",
    "running_time_rocm",
    "status_cuda",
    "message_cuda",
    "running_time_cuda",
    "abs_time_diff",
    "relative_time_diff",
    "shard_rocm",
    "shard_cuda",
)
NOT_RUN = (None, "")


def csv_rows(
    files: Iterable[PairedFile], categories: Categories, owners: Mapping[str, Sequence[str]]
) -> Iterator[Sequence[object]]:
    """Yield a row for each test. `rocm` is the candidate, `cuda` the baseline, and `skip_reason` the category."""
    for paired in files:
        module = "_".join(filter(None, (paired.file.removesuffix(".py").replace("/", "."), paired.backend)))
        assignee = ", ".join(owners.get(paired.file, ()))
        for test in paired.tests:
            candidate = paired.candidate_of(test)
            baseline = paired.baseline_of(test)
            reason = candidate.reason(test.name)
            seconds, shard = candidate.timings.get(test.name, NOT_RUN)
            baseline_seconds, baseline_shard = baseline.timings.get(test.name, NOT_RUN)
            difference = None if seconds is None or baseline_seconds is None else seconds - baseline_seconds
            percent = 100 * difference / baseline_seconds if difference is not None and baseline_seconds else None
            disagrees = test.disagrees
            yield (
                module,
                *split_name(paired.file, test.name),
                test.config,
                categories.of(join_test_id(paired.file, test.name), reason) if disagrees else "",
                assignee if disagrees else "",
                "",
                test.candidate.value,
                _message(reason),
                _rounded(seconds),
                test.baseline.value,
                _message(baseline.reason(test.name)),
                _rounded(baseline_seconds),
                _rounded(difference),
                _rounded(percent),
                shard,
                baseline_shard,
            )


def _message(text: str) -> str:
    """Write a message as a Python dictionary literal, which is what that team's scripts parse."""
    return repr({"message": text}) if text else ""


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
