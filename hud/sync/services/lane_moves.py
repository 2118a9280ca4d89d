"""Moves stored jobs to other lanes, when their workflow is renamed or its runs turn out to be variants."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet

from hud.ci.analysis.variants import ParameterizedRun, TrunkJob, are_variants, schedule_differs
from hud.ci.models import Commit, Failure, Job, Lane, Run
from hud.core import signals
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.queries.batching import batches
from hud.sync.services.rejudging import request_rejudging
from ingest.parsers.refs import DISPATCH_BRANCH_PREFIX
from ingest.parsers.run_parameters import PARAMETERIZED_EVENTS, title_parameters
from ingest.records.ci import Origin

COMPARED_SPAN = timedelta(days=14)


def variant_prefix(prefix: str, variant: str) -> str:
    """Return the lane's prefix for the jobs of a variant. The plain name still covers it in waivers."""
    return f"{prefix} / {variant}" if variant else prefix


@transaction.atomic
def update_variants(repository: Repository, new_runs: Iterable[Run]) -> None:
    """Give each set of parameters its own lanes, in those workflows of these stored runs that have variants."""
    parameterized = (run for run in new_runs if run.parameters is not None)
    for (key, event), runs in group_by(parameterized, lambda run: (run.workflow_key, run.event)).items():
        series = Run.objects.filter(repository=repository, workflow_key=key, event=event, parameters__isnull=False)
        was_known = series.filter(is_variant=True).exists()
        if not was_known and not _have_variants(series, runs):
            continue
        moved = _separate(series.filter(is_variant=False))
        for run in runs:
            run.is_variant = True
        if moved and was_known:
            signals.jobs_changed.send(repository=repository, job_ids=moved)
        elif moved:
            request_rejudging(repository)


def _have_variants(series: QuerySet[Run], new_runs: Sequence[Run]) -> bool:
    """Return whether the runs of one workflow and event, around the time of its new ones, are variants."""
    times = [run.created_at for run in new_runs]
    nearby = series.filter(created_at__range=(min(times) - COMPARED_SPAN, max(times) + COMPARED_SPAN))
    rows = nearby.order_by("created_at", "id").values_list(*ParameterizedRun._fields)
    # An upload's parameter is its image, and a new image on an old commit is a change of the environment.
    return are_variants([ParameterizedRun(*row) for row in rows], by_turns_only=new_runs[0].event == "upload")


def separate_schedule(repository: Repository, job: Job) -> None:
    """Give the scheduled runs of a failed job's workflow their own lanes, if the job shows that they differ."""
    if not (job.failed and job.origin == Origin.TRUNK):
        return
    run = Run.objects.filter(pk=job.run_id, event="schedule", is_variant=False, parameters__isnull=False).first()
    if run is None:
        return
    nearby = (job.created_at - COMPARED_SPAN, job.created_at + COMPARED_SPAN)
    jobs = Job.objects.filter(lane_id=job.lane_id, name=job.name, branch=job.branch, created_at__range=nearby)
    jobs = jobs.on_trunk().passed_or_failed()
    rows = list(jobs.order_by("created_at").values_list("id", "sha", "run__event", "failed"))
    if all(event == run.event for _, _, event, _ in rows):
        return
    failures = Failure.objects.filter(job__in=jobs).values_list("job_id", "test", "digest").distinct()
    failures_of = group_by(failures, lambda failure: failure[0])
    results = [
        TrunkJob(sha, event == run.event, not failed, [failure[1:] for failure in failures_of.get(key, ())])
        for key, sha, event, failed in rows
    ]
    if schedule_differs(results):
        series = Run.objects.filter(repository=repository, workflow_key=run.workflow_key, event=run.event)
        _separate(series.filter(parameters__isnull=False, is_variant=False))
        request_rejudging(repository)


def _separate(runs: QuerySet[Run]) -> list[int]:
    """Mark the runs as variants, and move their jobs to the variants' lanes. Return the ids of the finished ones."""
    moved: list[int] = []
    locked = list(runs.select_for_update().order_by("id").only("parameters", "event"))
    for run in locked:
        run.is_variant = True
    for variant, variant_runs in group_by(locked, lambda run: run.variant).items():
        for ids in batches([run.id for run in variant_runs]):
            Run.objects.filter(id__in=ids).update(is_variant=True)
            jobs = Job.objects.filter(run__in=ids)
            for lane in Lane.objects.filter(pk__in=jobs.values("lane_id")) if variant else ():
                jobs.filter(lane=lane).update(lane=_sibling(lane, lane.workflow, variant_prefix(lane.prefix, variant)))
            moved += jobs.finished().values_list("id", flat=True)
    return moved


def read_missing_parameters(repository: Repository) -> None:
    """Read the titles of the runs that were stored before titles were read, and separate their variants."""
    unread = Run.objects.filter(repository=repository, event__in=PARAMETERIZED_EVENTS, parameters=None, id__gt=0)
    unread = unread.exclude(branch__startswith=DISPATCH_BRANCH_PREFIX)
    for ids in batches(unread.order_by("created_at").values_list("id", flat=True)):
        runs = list(Run.objects.filter(id__in=ids))
        commits = Commit.objects.filter(repository=repository, sha__in={run.sha for run in runs}).only("sha", "message")
        subjects = {commit.sha: commit.title for commit in commits}
        for run in runs:
            workflow = repository.workflow_names.get(str(run.workflow_key), run.workflow)
            subject = subjects.get(run.sha, "")
            run.parameters = title_parameters(
                run.title, workflow=workflow, subject=subject, branch=run.branch, number=None
            )
        with transaction.atomic():
            Run.objects.bulk_update(runs, ["parameters"])
            update_variants(repository, runs)


@transaction.atomic
def rename_lanes(repository: Repository, workflow_key: int, name: str) -> bool:
    """Put a workflow's runs and jobs under its present name. Return whether any job changed its lane.

    A lane keeps its id, unless another workflow shares it or a lane of the new name exists.
    """
    runs = Run.objects.filter(repository=repository, workflow_key=workflow_key)
    runs.exclude(workflow=name).update(workflow=name)
    jobs = Job.objects.filter(run__in=runs)
    moved = False
    for lane in Lane.objects.filter(pk__in=jobs.values("lane_id")).exclude(workflow=name):
        digest = digest_of(name, lane.prefix, lane.config, lane.mode)
        is_shared = Job.objects.filter(lane=lane).exclude(run__workflow_key=workflow_key).exists()
        if is_shared or Lane.objects.filter(repository=repository, digest=digest).exists():
            jobs.filter(lane=lane).update(lane=_sibling(lane, name, lane.prefix))
            moved = True
        else:
            Lane.objects.filter(pk=lane.pk).update(workflow=name, digest=digest)
    return moved


def _sibling(lane: Lane, workflow: str, prefix: str) -> Lane:
    """Return the lane that is like this one but for its workflow and prefix, creating it if it is new."""
    sibling, _ = Lane.objects.get_or_create(
        repository_id=lane.repository_id,
        digest=digest_of(workflow, prefix, lane.config, lane.mode),
        defaults={"workflow": workflow, "prefix": prefix, "config": lane.config, "mode": lane.mode, "role": lane.role},
    )
    return sibling
