"""What may be wrong with a repository's settings: a scope that matches nothing, or a trunk that is not named."""

from datetime import timedelta

from django.db.models import Count, Max, Min, Q

from hud.ci.models import Job, PullRequest, Run
from hud.core.analysis.formatting import count_text
from hud.core.models import Repository
from ingest.records.ci import Origin
from ingest.scope import Scope, preset_for, unmatched_globs

SAMPLED_RUNS = 200
MIN_PULL_AUTHORS = 2
"""A stack of pull requests has bases too, but one author."""
MIN_COMMITS = 5
MIN_SPAN = timedelta(days=7)
MAX_HINTS = 5


def workflow_problem(repository: Repository, scope: Scope) -> str:
    """Return a sentence if the scope matches none of the workflows that the last poll listed, or else ""."""
    files = repository.workflow_files
    if not files or any(scope.has_workflow(repository.workflow_names[key], file) for key, file in files.items()):
        return ""
    return f"No workflow matches {', '.join(scope.workflows)}, so no run is read."


def scope_problem(repository: Repository) -> str:
    """Return a sentence if one of the scope's workflows, or all of its jobs, match nothing, or else ""."""
    return workflow_problem(repository, repository.scope) or _job_problem(repository) or _missing_workflows(repository)


def _missing_workflows(repository: Repository) -> str:
    """Name the scope's workflows that the repository does not have, such as a misspelled one among several."""
    files = repository.workflow_files
    names = [*files.values(), *(repository.workflow_names[key] for key in files)]
    # A preset also names workflows that a repository had once, or may have later.
    preset = preset_for(repository.full_name).get("workflows", ())
    missing = unmatched_globs(names, [line for line in repository.workflows if line not in preset]) if files else []
    return f"No workflow matches {', '.join(missing)}. The rest of the scope is read." if missing else ""


def _job_problem(repository: Repository) -> str:
    """Return a sentence if the scope matches no job of the newest runs."""
    scope = repository.scope
    if not scope.jobs:
        return ""
    newest = Run.objects.filter(repository=repository, id__gt=0).order_by("-created_at")[:SAMPLED_RUNS]
    ignored = dict(newest.values_list("id", "ignored_job_ids"))
    names = set(Job.objects.filter(run__in=ignored).values_list("run__workflow", "name").distinct())
    if (names or any(ignored.values())) and not any(scope.has_job(*name) for name in names):
        return f"No job of the newest runs matches {', '.join(scope.jobs)}, so none is read."
    return ""


def trunk_hints(repository: Repository) -> dict[str, str]:
    """Return the branches that look long-lived but are not trunk, each with the reason."""
    pulls = PullRequest.objects.filter(repository=repository)
    bases = pulls.values_list("base_branch").annotate(authors=Count("author", distinct=True))
    hints = {
        branch: f"{authors:,} people opened pull requests for it"
        for branch, authors in bases.filter(authors__gte=MIN_PULL_AUTHORS).order_by("-authors", "base_branch")
    }
    runs = Run.objects.filter(repository=repository, origin=Origin.BRANCH, from_fork=False)
    own_heads = pulls.filter(Q(head_repository__iexact=repository.full_name) | Q(head_repository=""))
    tested = (
        runs.exclude(branch__in=own_heads.values("head_branch"))
        .values_list("branch")
        .annotate(commits=Count("sha", distinct=True), first=Min("created_at"), last=Max("created_at"))
    )
    for branch, commits, first, last in tested.filter(commits__gte=MIN_COMMITS).order_by("-commits", "branch"):
        if last - first >= MIN_SPAN:
            hints.setdefault(
                branch, f"{commits:,} of its commits were tested in {count_text((last - first).days, 'day')}"
            )
    branches = [branch for branch in hints if branch and not repository.is_trunk(branch)]
    return {branch: hints[branch] for branch in branches[:MAX_HINTS]}
