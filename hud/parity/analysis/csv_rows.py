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
NO_TIMING = (None, "")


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
            baseline_reason = baseline.reason(test.name)
            seconds, shard = candidate.timings.get(test.name, NO_TIMING)
            baseline_seconds, baseline_shard = baseline.timings.get(test.name, NO_TIMING)
            difference = None if seconds is None or baseline_seconds is None else round(seconds - baseline_seconds, 3)
            percent = (
                round(100 * difference / baseline_seconds, 2) if difference is not None and baseline_seconds else None
            )
            disagrees = test.disagrees
            yield (
                module,
                *split_name(paired.file, test.name),
                test.config,
                categories.of(join_test_id(paired.file, test.name), reason) if disagrees else "",
                assignee if disagrees else "",
                "",
                test.candidate,
                reason and _message(reason),
                seconds,
                test.baseline,
                baseline_reason and _message(baseline_reason),
                baseline_seconds,
                difference,
                percent,
                shard,
                baseline_shard,
            )


def _message(text: str) -> str:
    """Write a message as a Python dictionary literal, which is what that team's scripts parse."""
    return repr({"message": text})
