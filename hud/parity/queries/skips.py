"""Why tests are skipped: in one job, for one test, and wherever one reason is given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from django.db.models import Max, Q, QuerySet

from hud.ci.models import Job, Pack, Report, SkipReason, Test, conditions
from hud.ci.models.packing import skipped_indexes, unpack_ids, unpack_outcomes, unpack_reason_ids, unpack_reasons
from hud.ci.queries.results import read_packs, reason_texts
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.parity.queries.lane_runs import on_default_branch
from ingest.records.ci import Origin
from ingest.records.results import join_test_id, split_test_id


@dataclass(frozen=True)
class Skip:
    """One skipped test in one report."""

    test: str
    reason: str | None
    """Empty if the report gave none, and None if it was stored without reasons."""
    report: Report


@dataclass(frozen=True)
class ReasonCount:
    """How many of a report's tests give one reason. The id is 0 for those that give none."""

    id: int
    text: str
    count: int


def reason_counts(report: Report) -> list[ReasonCount]:
    """Count a report's skips by reason, the commonest first. It is empty once the results are pruned."""
    counts: Counter[int] = Counter()
    for packed in report.packs.exclude(packed_reasons=None).values_list("packed_reasons", flat=True):
        counts.update(unpack_reason_ids(packed))
    texts = reason_texts(counts)
    rows = [ReasonCount(key, texts[key], count) for key, count in counts.items() if key in texts]
    unexplained = report.skipped - sum(row.count for row in rows)
    if unexplained > 0 and report.packs.exists():
        rows.append(ReasonCount(0, "", unexplained))
    return sorted(rows, key=lambda row: (-row.count, row.text))


class SkipList(Sequence[Skip]):
    """The skips of some reports, or those with one reason. Names are read only for the slice that is taken."""

    def __init__(self, reports: QuerySet[Report], reason: SkipReason | None = None) -> None:
        self._reason = reason
        packs = Pack.objects.filter(report__in=list(reports.values_list("id", flat=True))).order_by("file__path", "id")
        if reason:
            rows = packs.exclude(packed_reasons=None).values_list("id", "packed_reasons")
            sizes = ((key, unpack_reason_ids(packed).count(reason.pk)) for key, packed in rows)
        else:
            results = packs.values_list("id", "packed_results")
            sizes = ((key, len(skipped_indexes(unpack_outcomes(packed)))) for key, packed in results)
        self._sizes = {key: size for key, size in sizes if size}

    def __len__(self) -> int:
        return sum(self._sizes.values())

    @overload
    def __getitem__(self, index: int) -> Skip: ...
    @overload
    def __getitem__(self, index: slice) -> list[Skip]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int):
            return self[index:][0]
        start, stop, _ = index.indices(len(self))
        ids = []
        before = 0
        total = 0
        for key, size in self._sizes.items():
            if total + size <= start:
                before += size
            elif total < stop:
                ids.append(key)
            total += size
        return list(self._read(ids))[start - before : stop - before]

    def _read(self, pack_ids: list[int]) -> Iterator[Skip]:
        rows = Pack.objects.filter(id__in=pack_ids).select_related("file", "test_list", "report__job__lane")
        packs = list(rows.defer("report__job__step_rows").order_by("file__path", "id"))
        for pack, results in zip(packs, read_packs(packs), strict=True):
            for name in (results.names[index] for index in skipped_indexes(results.outcomes)):
                reason = results.skip_reasons.get(name, "" if pack.report.has_skip_reasons else None)
                if not self._reason or reason == self._reason.text:
                    yield Skip(join_test_id(results.file, name), reason, pack.report)


def newest_reports(repository: Repository, reason: SkipReason | None = None) -> QuerySet[Report]:
    """Return the reports of each lane's newest finished run on the default branch, and of the reason's last run."""
    selection = Selection.latest(repository)
    jobs = Job.objects.filter(on_default_branch(repository), selection.condition(), repository=repository)
    reported = jobs.filter(conditions.finished("run__"), report__isnull=False, lane__mode="")
    newest = reported.values_list("lane_id", "gpu").annotate(Max("run_id"))
    chosen = Q(run_id=reason.last_run_id) if reason else Q(pk__in=[])
    for lane_id, gpu, run_id in newest:
        chosen |= Q(run_id=run_id, job__lane_id=lane_id, job__gpu=gpu)
    return Report.objects.filter(chosen)


def skips_of_test(selection: Selection, test: str) -> list[Skip]:
    """Return a skip for each lane whose newest run skipped the test. A branch's run comes before a pull request's."""
    file, name = split_test_id(test)
    row = Test.objects.filter(file__repository=selection.repository, file__path=file, name=name).first()
    if not row:
        return []
    packs = Pack.objects.filter(
        file_id=row.file_id, report__job__lane__mode="", **selection.during("report__job__created_at")
    )
    if selection.gpu:
        packs = packs.filter(report__job__gpu=selection.gpu)
    fields = (
        "report__job__origin",
        "report__job__created_at",
        "report__job__lane_id",
        "report__job__gpu",
        "report__run_id",
        "id",
    )
    ordered = sorted(packs.values_list(*fields), key=lambda pack: (pack[0] != Origin.PULL, pack[1]))
    newest_runs = {(lane_id, gpu): run_id for _, _, lane_id, gpu, run_id, _ in ordered}
    # A large file is split over the shards of a run.
    ids = [key for _, _, lane_id, gpu, run_id, key in ordered if newest_runs[lane_id, gpu] == run_id]
    found = {}
    newest = Pack.objects.filter(id__in=ids).select_related("test_list", "report__job__lane")
    for pack in newest.defer("report__job__step_rows").order_by(
        "report__job__gpu", "report__job__lane_id", "report__attempt"
    ):
        reason_ids = unpack_reasons(unpack_outcomes(pack.packed_results), pack.packed_reasons)
        tests = unpack_ids(pack.test_list.packed_ids) if reason_ids else []
        job = pack.report.job
        if job and row.pk in tests and (index := tests.index(row.pk)) in reason_ids:
            found[job.lane_id, job.gpu] = (pack.report, reason_ids[index])
    texts = reason_texts(key for _, key in found.values())
    return [
        Skip(test, texts.get(key, "" if report.has_skip_reasons else None), report) for report, key in found.values()
    ]
