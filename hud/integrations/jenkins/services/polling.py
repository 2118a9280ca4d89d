"""Lists a repository's Jenkins builds. What goes wrong is recorded on the server's row, and holds up no other work.

While the server is down, no build is asked for until a listing works again, so none is skipped. A job that is refused
or missing is tried at each poll, and the others are read.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import count

from django.db import transaction
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.encryption import WrongKeyError, decrypt, encrypt
from hud.integrations.jenkins.models import JenkinsBuild, JenkinsServer
from ingest.errors import UnreadableError
from ingest.records.jenkins import ListedBuild, Listing
from ingest.sources.errors import SourceError
from ingest.sources.jenkins import PAGE_SIZE, Jenkins, JenkinsDownError

POLL_INTERVAL = timedelta(minutes=2)
MAX_FOLDER_DEPTH = 6
MAX_PROBLEMS = 3


@transaction.atomic
def save_server(repository: Repository, url: str, user: str, token: str | None, jobs: Sequence[str]) -> None:
    """Save the Jenkins settings, and queue a full listing. With `token=None`, the stored token is kept."""
    fields = {"url": url, "user": user, "jobs": list(jobs), "listed_since": None, "read_at": None, "problem": ""}
    if token is not None:
        fields["sealed_token"] = encrypt(token) if token else ""
    server, _ = JenkinsServer.objects.update_or_create(repository=repository, defaults=fields)
    server.builds.filter(done=False).delete()
    queue.requeue([queue.new_work(repository, WorkKind.JENKINS, "", Priority.LISTING, needs_github=False)])


def jenkins_for(server: JenkinsServer) -> Jenkins:
    """Return a client for the server. Raises JenkinsDownError if its token cannot be decrypted."""
    try:
        return Jenkins(server.url, server.user, server.sealed_token and decrypt(server.sealed_token))
    except WrongKeyError:
        raise JenkinsDownError("its token was stored under another HUD_SECRET_KEY. Enter it again") from None


def record_problem(server: JenkinsServer, error: Exception, *, may_be_down: bool = True) -> None:
    """Store the error on the server's row, and mark the server as down if that may be the cause."""
    changes = {"down": True} if may_be_down and isinstance(error, JenkinsDownError) else {}
    JenkinsServer.objects.filter(pk=server.pk).update(problem=f"{error}.", **changes)


def list_builds(work: Work) -> None:
    """List the builds of the repository's Jenkins jobs, and queue reading the unread ones.

    The work stays queued for as long as the repository has a server.
    """
    repository = work.repository
    server = JenkinsServer.objects.filter(repository=repository).first()
    if not server:
        return
    unchanged = JenkinsServer.objects.filter(pk=server.pk, url=server.url, jobs=server.jobs)
    try:
        lister = _Lister(server, repository)
        for job in server.jobs:
            lister.visit(tuple(job.split("/")))
    except JenkinsDownError as error:
        record_problem(server, error)
    else:
        problem = " ".join(f"{problem}." for problem in lister.problems[:MAX_PROBLEMS])
        progress = {} if problem else {"listed_since": repository.since, "read_at": timezone.now()}
        unchanged.update(problem=problem, down=False, **progress)
        queue.enqueue(
            queue.new_work(
                repository, WorkKind.JENKINS_BUILD, build_id, Priority.JOB_LIST, started_at, needs_github=False
            )
            for build_id, started_at in server.builds.filter(done=False).values_list("pk", "started_at")
        )
    queue.postpone(work, POLL_INTERVAL)


class _Lister:
    """Walks Jenkins's jobs and folders, and stores a `JenkinsBuild` for each build of the synced period."""

    def __init__(self, server: JenkinsServer, repository: Repository) -> None:
        self.server = server
        self.since = repository.since
        self.jenkins = jenkins_for(server)
        self.only_new = server.listed_since is not None and server.listed_since <= self.since
        self.problems: list[Exception] = []

    def visit(self, path: tuple[str, ...], of_branch: bool = False) -> None:
        """Store the builds of a job, or of everything in a folder. Errors are collected in `problems`."""
        try:
            listing = self.jenkins.listing(path)
            builds = list(self._recent(path, listing))
        except JenkinsDownError:
            raise
        except (SourceError, UnreadableError) as error:
            self.problems.append(error)
            return
        common = {"server": self.server, "job": "/".join(path), "of_branch": of_branch}
        rows = (
            JenkinsBuild(number=item.number, started_at=item.started_at or timezone.now(), **common) for item in builds
        )
        JenkinsBuild.objects.bulk_create(rows, ignore_conflicts=True, batch_size=500)
        if len(path) >= MAX_FOLDER_DEPTH:
            return
        for name, newest in listing.children:
            if newest is None or not self._ends_listing((*path, name), newest):
                self.visit((*path, name), listing.has_branches)

    def _recent(self, path: tuple[str, ...], listing: Listing) -> Iterator[ListedBuild]:
        """Yield a job's builds of the synced period, fetching the pages after `listing` as needed."""
        for page in count(1):
            yield from (build for build in listing.builds if not self._is_old(build))
            if len(listing.builds) < PAGE_SIZE:
                return
            oldest = listing.builds[-1]
            if self._ends_listing(path, oldest):
                return
            listing = self.jenkins.listing(path, page)
            if listing.builds and listing.builds[-1].number >= oldest.number:
                return

    def _is_old(self, build: ListedBuild) -> bool:
        return build.started_at is not None and build.started_at < self.since

    def _ends_listing(self, path: tuple[str, ...], build: ListedBuild) -> bool:
        """Return whether this build and all before it can be skipped, as too old or already listed."""
        known = self.server.builds.filter(job="/".join(path), number=build.number)
        return self._is_old(build) or (self.only_new and known.exists())
