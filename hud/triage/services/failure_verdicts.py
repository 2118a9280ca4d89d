"""Judges failures, a few tests at a time, and stores what changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.bulk_save import save_changed
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import DAY, FailureFacts, TimeSpan
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.incidents import problem_key_of
from hud.triage.analysis.thresholds import RULES_VERSION, THRESHOLDS
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import TOO_MANY_FAILURES, apply_waiver, judge_failure
from hud.triage.models import Change, Excuse, FailureVerdict, Overrule
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.queries.waivers import WaiverMatcher
from hud.triage.services.evidence import Evidence, history_key, needs_passing_runs, read_failure_facts
from hud.triage.services.job_verdicts import overruled_fields, verdict_fields
from ingest.records.results import split_test_id

HISTORIES_PER_BATCH = 200
FAILURES_PER_WRITE = 400
GROUPED_BY = ("problem", "problem_at", "cause", "good_job", "fixed_job", "like_job")


@dataclass(frozen=True)
class JudgedFailure:
    sighting: FailureFacts
    judgement: ExplainedVerdict
    span: TimeSpan | None = None
    lanes: Collection[int] = ()
    fixes: Collection[int] = ()


def update_failure_verdicts(
    jobs: JobFactsCache, failure_ids: Collection[int], changed: Collection[int]
) -> list[Change]:
    """`changed` are the jobs whose facts changed. Returns the changes noted for jobs whose verdict may follow."""
    sightings = []
    surplus = []
    for ids in batches(failure_ids):
        failures = Failure.objects.filter(id__in=ids)
        sightings += read_failure_facts(jobs, failures.filter(position__lt=THRESHOLDS.most_failures))
        surplus += read_failure_facts(jobs, failures.filter(position__gte=THRESHOLDS.most_failures))
    by_subject = group_by(sightings, history_key)
    changes = _save_all(jobs.repository, [JudgedFailure(item, TOO_MANY_FAILURES) for item in surplus], changed)
    for subjects in batches(sorted(by_subject), HISTORIES_PER_BATCH):
        judged = list(_judge(jobs, [item for subject in subjects for item in by_subject[subject]]))
        changes += _save_all(jobs.repository, judged, changed)
    return changes


def _judge(jobs: JobFactsCache, sightings: Sequence[FailureFacts]) -> Iterator[JudgedFailure]:
    # A pass on a retry speaks for itself, and most failures are of that kind.
    plain = {item for item in sightings if item.recovered and not item.fault}
    yield from (
        JudgedFailure(item, judge_failure(TriageCase(item, FailureHistory((), (), {}))))
        for item in sightings
        if item in plain
    )
    rest = [item for item in sightings if item not in plain]
    if rest:
        evidence = Evidence(jobs, rest)
        for item in rest:
            case = evidence.case_of(item)
            lanes = case.history.unreported_lanes if needs_passing_runs(item) else ()
            yield JudgedFailure(item, judge_failure(case), evidence.span_of(item), lanes, case.proposal.fixes)


def _save_all(repository: Repository, judged: Sequence[JudgedFailure], changed: Collection[int]) -> list[Change]:
    if not judged:
        return []
    cover = WaiverMatcher(repository, {item.sighting.test for item in judged if item.sighting.test})
    return [c for batch in batches(judged, FAILURES_PER_WRITE) for c in _save(repository, batch, cover, changed)]


@transaction.atomic
def _save(
    repository: Repository, judged: Sequence[JudgedFailure], cover: WaiverMatcher, changed: Collection[int]
) -> list[Change]:
    # Ingest takes the same lock before it replaces a job's failures.
    locked = Job.objects.select_for_update().filter(id__in={item.sighting.job.id for item in judged}).order_by("id")
    unstable = dict(locked.values_list("id", "unstable"))
    present = set(Failure.objects.filter(id__in=[item.sighting.id for item in judged]).values_list("id", flat=True))
    overrules = Overrule.objects.filter(job_id__in=unstable).exclude(digest="")
    decided = {(item.job_id, item.test or item.digest): item for item in overrules}
    sightings = {item.sighting.id: item.sighting for item in judged if item.sighting.id in present}
    ours = {}
    rows = []
    for item in judged:
        sighting = item.sighting
        if sighting.id in present:
            job = sighting.job
            ours[sighting] = apply_waiver(
                item.judgement, cover.of(job, sighting.test), bool(unstable[job.id]), item.fixes
            )
            rows.append(_row(repository, item, ours[sighting], decided.get((job.id, sighting.test or sighting.digest))))
    written = save_changed(FailureVerdict, rows, leave=["incident"])
    _record_excuses(repository, ours)
    regrouped = [row for row in rows if sightings[row.pk].job.id in changed or row.good_job in changed]
    for old, new in written:
        if old is None or any(getattr(old, name) != getattr(new, name) for name in GROUPED_BY):
            regrouped += filter(None, (old, new))
    times = group_by(((row.problem, row.problem_at) for row in regrouped if row.problem_at), lambda pair: pair[0])
    problems = [
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=at)
        for problem, pairs in times.items()
        for _, at in {min(pairs), max(pairs)}
    ]
    followers = {sightings[new.pk].job.id for _, new in written} - set(changed)
    changes = [Change(repository=repository, kind=Change.Kind.VERDICT, key=str(key)) for key in followers]
    Change.objects.bulk_create([*changes, *problems])
    return changes


def _row(
    repository: Repository, judged: JudgedFailure, found: ExplainedVerdict, overrule: Overrule | None
) -> FailureVerdict:
    sighting = judged.sighting
    problem = problem_key_of(judged.sighting, found)
    reads_results = sighting.test and judged.span and needs_passing_runs(sighting)
    return FailureVerdict(
        failure_id=sighting.id,
        repository_id=repository.id,
        **(overruled_fields(overrule) if overrule else verdict_fields(found)),
        rules_version=RULES_VERSION,
        cause=found.cause,
        machine=found.machine,
        good_job=found.good_job.id if found.good_job else None,
        fixed_job=found.fixed_job.id if found.fixed_job else None,
        fixed_at=found.fixed_job.at if found.fixed_job else None,
        like_job=found.like_job.id if found.like_job else None,
        problem=str(problem[0]) if problem else "",
        problem_at=problem[1] if problem else None,
        reads_from=judged.span.since if judged.span else None,
        reads_until=judged.span.until if judged.span else None,
        reads_file=split_test_id(sighting.test or "")[0] if reads_results else None,
        reads_lanes=sorted(judged.lanes) or None,
    )


def _record_excuses(repository: Repository, ours: Mapping[FailureFacts, ExplainedVerdict]) -> None:
    on_pulls = [item for item in ours if item.job.pull and item.job.failed and not item.recovered]
    stored = Excuse.objects.filter(job_id__in={item.job.id for item in on_pulls})
    known = {
        tuple(key): (row, live) for row, live, *key in stored.values_list("id", "live", "job_id", "test", "digest")
    }
    now = timezone.now()
    added = []
    dropped = []
    for item in on_pulls:
        found = ours[item]
        earlier = known.get((item.job.id, item.test, item.digest))
        if earlier and found.verdict.blocks and not earlier[1]:
            dropped.append(earlier[0])
        elif not earlier and not found.verdict.blocks:
            added.append(
                Excuse(
                    repository=repository,
                    job_id=item.job.id,
                    pull=item.job.pull or 0,
                    test=item.test,
                    digest=item.digest,
                    verdict=found.verdict,
                    reason=found.reason,
                    given_at=now,
                    live=now - item.job.began <= DAY,
                )
            )
    Excuse.objects.filter(id__in=dropped).delete()
    Excuse.objects.bulk_create(added)
