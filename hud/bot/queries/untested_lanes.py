"""The GPU lanes that trunk runs and a pull request did not, with any reason to run them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Max

from hud.ci.models import Commit, Lane, Pack, PullHead, Run, conditions
from hud.ci.models.jobs import JobState
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.lanes.models import LaneRun
from hud.triage.models import Incident, IncidentJob
from hud.triage.queries.commits import CommitResults
from ingest.parsers.refs import PULL_TAG
from ingest.records.ci import Origin

TRUNK_WINDOW = timedelta(days=7)
REGRESSION_WINDOW = timedelta(days=90)
MAX_FILES = 300
MAX_REGRESSIONS = 200


@dataclass(frozen=True)
class UntestedWorkflow:
    """A workflow's GPU lanes that did not run on a pull request."""

    name: str
    lanes: Sequence[Lane]
    test_files: Sequence[str]
    """The changed files whose tests these lanes run."""
    broken_by: Mapping[str, int]
    """The changed files that a regression's culprit changed too, each with the incident that hit these lanes."""
    label: str
    """The label that has started it on other pull requests. Empty if none has, or if nothing speaks for running it."""

    @property
    def is_suggested(self) -> bool:
        """Whether the pull request's files give a reason to run it."""
        return bool(self.test_files or self.broken_by)


def ran_on_gpu(results: CommitResults) -> bool:
    """Return whether any of a commit's jobs on a GPU was started."""
    return any(job.gpu and job.state != JobState.SKIPPED for job in results.jobs)


def untested_workflows(repository: Repository, head: PullHead, results: CommitResults) -> list[UntestedWorkflow]:
    """Return, by workflow, the GPU lanes that the target branch ran in the week before the head's CI and it did not."""
    until = max(run.created_at for run in results.runs)
    on_trunk = LaneRun.objects.filter(
        conditions.not_verifications(),
        repository=repository,
        created_at__range=(until - TRUNK_WINDOW, until),
        origin=Origin.TRUNK,
        branch=head.target_branch,
        gpu__isnull=False,
    )
    ran = {job.lane_id for job in results.jobs if job.state != JobState.SKIPPED}
    newest_runs = dict(on_trunk.exclude(lane__in=ran).values_list("lane").annotate(Max("run_id")))
    if not newest_runs:
        return []
    files = head.files[:MAX_FILES]
    test_files = _test_files_by_lane(repository, files, newest_runs)
    regressions = _regressions_by_lane(repository, files, until)
    lanes = sorted(Lane.objects.filter(pk__in=newest_runs), key=lambda lane: lane.name)
    workflows = []
    for name, of_workflow in group_by(lanes, lambda lane: lane.workflow).items():
        held = sorted({path for lane in of_workflow for path in test_files[lane.pk]})
        broken_by = {path: incident for lane in of_workflow for path, incident in regressions[lane.pk].items()}
        label = _starting_label(repository, name, until) if held or broken_by else ""
        workflows.append(UntestedWorkflow(name, of_workflow, held, broken_by, label))
    return workflows


def _test_files_by_lane(
    repository: Repository, files: Collection[str], newest_runs: Mapping[int, int]
) -> defaultdict[int, set[str]]:
    """Return those of the files whose tests each lane ran in its newest run on trunk."""
    by_test_path = {path.removeprefix("test/"): path for path in files}
    packs = Pack.objects.filter(
        file__repository=repository, file__path__in=by_test_path, report__run__in=set(newest_runs.values())
    )
    by_lane = defaultdict[int, set[str]](set)
    for lane_id, path in packs.values_list("report__job__lane", "file__path").distinct():
        by_lane[lane_id].add(by_test_path[path])
    return by_lane


def _regressions_by_lane(
    repository: Repository, files: Collection[str], until: datetime
) -> defaultdict[int, dict[str, int]]:
    """Return for each lane those of the files that the culprit of a regression in it changed, with the incident.

    A culprit is a commit that is confirmed, is the only suspect, or was reverted to end the regression.
    """
    regressions = Incident.objects.filter(
        repository=repository, kind="regression", withdrawn=False, last_seen__gt=until - REGRESSION_WINDOW
    )
    incidents = list(regressions.order_by("-last_seen").only("suspects", "confirmed", "fix_sha")[:MAX_REGRESSIONS])
    commits = Commit.objects.filter(repository=repository)
    fixes = commits.filter(sha__in={incident.fix_sha for incident in incidents}, reverts_sha__isnull=False)
    reverted = dict(fixes.values_list("sha", "reverts_sha"))
    culprits = {}
    for incident in incidents:
        suspects = incident.suspect_commits
        undone = [sha for sha in suspects if sha.startswith(reverted.get(incident.fix_sha) or " ")]
        if undone or (suspects and (incident.confirmed or len(suspects) == 1)):
            culprits[incident.pk] = (undone or suspects)[0]
    changed = _changed_files(repository, list(culprits.values()))
    shared = {key: sorted(set(files).intersection(changed.get(sha) or ())) for key, sha in culprits.items()}
    members = IncidentJob.objects.filter(incident__in=[key for key, paths in shared.items() if paths])
    by_lane = defaultdict[int, dict[str, int]](dict)
    for key, lane_id in members.values_list("incident", "job__lane").distinct().order_by("incident"):
        by_lane[lane_id] |= dict.fromkeys(shared[key], key)
    return by_lane


def _changed_files(repository: Repository, shas: Collection[str]) -> dict[str, list[str]]:
    """Return the files of each commit. Those of a lone suspect are never read, so its pull request's stand in."""
    commits = list(Commit.objects.filter(repository=repository, sha__in=shas).values_list("sha", "pull", "files"))
    unread = [pull for _, pull, files in commits if pull and files is None]
    heads = PullHead.objects.filter(pull__repository=repository, pull__number__in=unread, sha=F("pull__head_sha"))
    of_pulls = dict(heads.values_list("pull__number", "files"))
    return {sha: files or of_pulls.get(pull or 0, []) for sha, pull, files in commits}


def _starting_label(repository: Repository, workflow: str, until: datetime) -> str:
    """Return the `ciflow/` label whose tag has started this workflow, preferring its namesake, or ""."""
    runs = Run.objects.filter(repository=repository, created_at__gt=until - REGRESSION_WINDOW, workflow=workflow)
    tags = runs.filter(branch__startswith="ciflow/").order_by("-created_at").values_list("branch", flat=True)[:50]
    labels = [tag.rpartition("/")[0] for tag in tags if PULL_TAG.fullmatch(tag)]
    return f"ciflow/{workflow}" if f"ciflow/{workflow}" in labels else next(iter(labels), "")
