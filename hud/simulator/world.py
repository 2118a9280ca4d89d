"""A repository's history, written in a few calls. It may keep changing while it is served."""

import itertools
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from hud.simulator.comments import Check, Comment
from hud.simulator.entities import Artifact, Commit, Content, Issue, Job, Protection, Pull, Run, Step, Store, Workflow
from hud.simulator.objects import ObjectStore
from hud.simulator.runners import Runner
from hud.simulator.truth import Truth

__all__ = ["Artifact", "Commit", "Issue", "Job", "Protection", "Pull", "Run", "Step", "Store", "Workflow", "World"]

DEFAULT_AUTHOR = "sim-dev-01"
# A job's or artifact's id names its run, so it can be found before a deferred run is filled.
IDS_PER_RUN = 10_000
NOMINAL_ARTIFACT_SIZE = 20_000


class World:
    """One simulated repository: its commits, pull requests, issues and CI runs."""

    def __init__(self, name: str = "example/torch", default_branch: str = "main", private: bool = False) -> None:
        self.name = name
        self.default_branch = default_branch
        self.private = private
        # Set it to have every route answer 404, as when the token loses its access.
        self.hidden = False
        self.id = repository_id(name)
        self.objects = ObjectStore(name)
        self.commits = self.objects.commits
        self.branches: dict[str, list[Commit]] = {}
        self.tags: dict[str, Commit] = {}
        self.protections: dict[str, Protection] = {}
        self.merge_methods = ["squash", "merge", "rebase"]
        self.pulls: dict[int, Pull] = {}
        self.issues: dict[int, Issue] = {}
        self.workflows: dict[str, Workflow] = {}
        self.runs: dict[int, Run] = {}
        self.checks: list[Check] = []
        # By login: `admin`, `write`, `read` or `none`.
        self.permissions = {"sim-operator": "admin"}
        # The files of the default branch that can be read, by path.
        self.contents: dict[str, str] = {}
        # By SHA, the files that differ from those at that commit. None is a file that is missing there.
        self.contents_at: dict[str, dict[str, str | None]] = {}
        self.runners: list[Runner] = []
        self.truth = Truth()
        self._comment_ids = itertools.count(5_000_000_000)
        self.next_number = 1
        # Ids need more than 32 bits, and differ between worlds that share a database.
        self._next_run_id = 10_000_000_000 + self.id % 9_000 * 1_000_000

    def add_commit(
        self,
        at: datetime,
        *,
        branch: str | None = None,
        parents: Sequence[Commit] | None = None,
        message: str = "Change something",
        author: str = DEFAULT_AUTHOR,
        files: Iterable[str] = ("README.md",),
    ) -> Commit:
        """Push a commit. A new branch starts from the default branch as it stood at that time."""
        branch = branch or self.default_branch
        if parents is None:
            tip = self.tip(branch) or self.tip(self.default_branch, at)
            parents = [tip] if tip else []
        commit = self.objects.commit_files(at, parents, message, author, files)
        self.set_branch(branch, commit)
        return commit

    def set_branch(self, branch: str, commit: Commit | None) -> None:
        """Create or move a branch, or with None delete it."""
        if commit:
            self.branches.setdefault(branch, []).append(commit)
        else:
            del self.branches[branch]
        self.objects.set_ref(f"refs/heads/{branch}", commit)

    def set_tag(self, tag: str, commit: Commit | None) -> None:
        """Create or move a tag, or with None delete it."""
        if commit:
            self.tags[tag] = commit
        else:
            del self.tags[tag]
        self.objects.set_ref(f"refs/tags/{tag}", commit)

    def add_pull(
        self,
        at: datetime,
        *,
        base_commit: Commit | None = None,
        fork: str | None = None,
        files: Iterable[str] = ("README.md",),
        title: str = "Propose something",
        body: str = "",
        author: str = DEFAULT_AUTHOR,
        branch: str | None = None,
        base_branch: str | None = None,
        labels: Iterable[str] = (),
    ) -> Pull:
        """Open a pull request with one commit. `fork` is the head repository, as OWNER/NAME."""
        base_branch = base_branch or self.default_branch
        base_commit = base_commit or self.tip(base_branch, at) or self.add_commit(at, branch=base_branch)
        number = self.take_number()
        pull = Pull(
            number,
            title,
            body,
            author,
            list(labels),
            at,
            branch=branch or f"change-{number}",
            base_branch=base_branch,
            base_commit=base_commit,
            fork=fork,
        )
        self.push(pull, at, files=files)
        self.pulls[number] = pull
        return pull

    def push(self, pull: Pull, at: datetime, *, files: Iterable[str] = (), onto: Commit | None = None) -> Commit:
        """Give a pull request a new head: on top of its last one, or rebased `onto` another commit."""
        parent = onto or (pull.head if pull.heads else pull.base_commit)
        changed = list(dict.fromkeys([*(pull.head.files if pull.heads else ()), *files]))
        edits = files if isinstance(files, Mapping) else changed
        head = self.add_commit(
            at, branch=pull.head_branch, parents=[parent], message=pull.title, author=pull.author, files=edits
        )
        head.files = changed
        pull.heads.append(head)
        return head

    def merge(self, pull: Pull, at: datetime, *, by_bot: bool = False) -> Commit:
        """Squash a pull request onto its base branch, and return the new commit.

        PyTorch's bot closes and labels the pull request, so with `by_bot` GitHub never calls it merged.
        """
        message = f"{pull.title} (#{pull.number})"
        if by_bot:
            message += f"\n\nPull Request resolved: https://github.com/{self.name}/pull/{pull.number}"
        commit = self.add_commit(
            at, branch=pull.base_branch, message=message, author=pull.author, files=pull.head.files
        )
        pull.closed_at = at
        if by_bot:
            pull.closing_labels = ["Merged"]
        else:
            pull.merge_commit = commit
        return commit

    def add_issue(
        self,
        at: datetime,
        title: str,
        *,
        body: str = "",
        labels: Iterable[str] = (),
        author: str = DEFAULT_AUTHOR,
        closed_at: datetime | None = None,
    ) -> Issue:
        """Open an issue."""
        issue = Issue(self.take_number(), title, body, author, list(labels), at, closed_at)
        self.issues[issue.number] = issue
        return issue

    def add_comment(self, issue: Issue, at: datetime, body: str, *, author: str = DEFAULT_AUTHOR) -> Comment:
        """Add a comment to an issue or a pull request."""
        issue.comments.append(Comment(next(self._comment_ids), author, body, at, at))
        return issue.comments[-1]

    def may_write(self, login: str) -> bool:
        """Return whether the account has write access. An App has, unless `permissions` says otherwise."""
        default = "write" if login.endswith("[bot]") else "read"
        return self.permissions.get(login, default) in ("admin", "write")

    def add_run(
        self,
        commit: Commit,
        *,
        workflow: str = "ci",
        event: str | None = None,
        branch: str | None = None,
        at: datetime | None = None,
        pull: Pull | None = None,
        status: str | None = None,
        conclusion: str | None = None,
        title: str = "",
    ) -> Run:
        """Start a run of a workflow on a commit, with no jobs yet.

        With `pull`, a pull_request run on its branch; with a `ciflow/` branch too, a push of that tag.
        """
        if workflow not in self.workflows:
            path = f".github/workflows/{workflow.lower().replace(' ', '-')}.yml"
            self.workflows[workflow] = Workflow(self.id + len(self.workflows) + 1, workflow, path)
        definition = self.workflows[workflow]
        definition.run_count += 1
        branch = branch or (pull.branch if pull else self.default_branch)
        event = event or ("pull_request" if pull and branch == pull.branch else "push")
        self._next_run_id += 1
        run = Run(self._next_run_id, definition, definition.run_count, commit, event, branch, at or commit.at, pull)
        run.status = status
        run.conclusion = conclusion
        run.title = title
        self.runs[run.id] = run
        return run

    def add_job(
        self,
        run: Run,
        name: str = "test",
        *,
        conclusion: str = "success",
        created_at: datetime | None = None,
        started_at: datetime | None = None,
        seconds: float | None = None,
        labels: Iterable[str] = ("ubuntu-latest",),
        runner: str | None = "sim-runner-01",
        steps: Sequence[Step] | None = None,
        log: Content | None = None,
        annotations: Iterable[str] = (),
        attempt: int | None = None,
        log_expired: bool = False,
        store: Store = Store.GITHUB,
        status: str | None = None,
    ) -> Job:
        """Add a job to the newest attempt. It lasts as long as its steps, or a minute. No `log` answers 404."""
        attempt = attempt or run.attempt
        created_at = created_at or run.attempt_started_at(attempt)
        skipped = conclusion == "skipped"
        if seconds is None and steps:
            seconds = sum(step.seconds for step in steps)
        elif seconds is None:
            seconds = 0 if skipped else 60
        if steps is None:
            steps = [] if skipped else [Step("Set up job", 0), Step("Test", seconds, conclusion)]
        job = Job(
            id=run.id * IDS_PER_RUN + len(run.jobs),
            run=run,
            name=name,
            attempt=attempt,
            conclusion=conclusion,
            created_at=created_at,
            started_at=started_at or created_at,
            seconds=seconds,
            labels=list(labels),
            runner=None if skipped else runner,
            steps=list(steps),
            log=log,
            annotations=list(annotations),
            log_expired=log_expired,
            store=store,
            status=status,
        )
        run.jobs.append(job)
        return job

    def add_artifact(
        self,
        run: Run,
        name: str,
        content: Content,
        *,
        at: datetime | None = None,
        expired: bool = False,
        store: Store = Store.GITHUB,
        size: int | None = None,
    ) -> Artifact:
        """Add an artifact to a run.

        By default it is uploaded as the job added last ends. Lazy content is listed with a nominal size.
        """
        at = at or (run.jobs[-1].completed_at if run.jobs else run.created_at)
        size = size or (len(content) if isinstance(content, bytes) else NOMINAL_ARTIFACT_SIZE)
        artifact = Artifact(run.id * IDS_PER_RUN + len(run.artifacts), run, name, content, at, size, expired, store)
        run.artifacts.append(artifact)
        return artifact

    def rerun(self, run: Run, jobs: Iterable[Job], at: datetime) -> list[Job]:
        """Start a new attempt, and return the repeats of `jobs`: passing and with no log, until changed.

        The other jobs are carried over as GitHub does it, with new ids and their old start and end.
        """
        repeated = list(jobs)
        untouched = [job for job in run.filled().jobs if job.attempt == run.attempt and job not in repeated]
        run.rerun_times.append(at)
        for job in untouched:
            run.jobs.append(replace(job, id=run.id * IDS_PER_RUN + len(run.jobs), attempt=run.attempt, created_at=at))
        return [
            self.add_job(
                run, job.name, seconds=job.seconds, labels=job.labels, runner=self._runner_for(job), store=job.store
            )
            for job in repeated
        ]

    def _runner_for(self, job: Job) -> str | None:
        """Return the runner that a job had or, if that has lost the job's labels, one that has them."""
        able = [runner.name for runner in self.runners if set(job.labels) <= set(runner.labels)]
        return able[0] if able and job.runner not in able else job.runner

    def rename_workflow(self, old: str, new: str) -> None:
        """Give a workflow another name. Its id and file stay, and its runs so far keep their name."""
        workflow = self.workflows.pop(old)
        for run in self.runs.values():
            if run.workflow is workflow:
                run.former_name = run.former_name or old
        workflow.name = new
        self.workflows[new] = workflow

    def rename_branch(self, old: str, new: str) -> None:
        """Give a branch another name. Open pull requests follow it, and its runs so far keep the old name."""
        self.branches[new] = self.branches.pop(old)
        if self.default_branch == old:
            self.default_branch = new
        for pull in self.pulls.values():
            if pull.base_branch == old and not pull.closed_at:
                pull.base_branch = new

    def delete_run(self, run: Run) -> None:
        """Delete a run, with its jobs, logs and artifacts."""
        del self.runs[run.id]

    def tip(self, branch: str | None = None, at: datetime | None = None) -> Commit | None:
        """Return a branch's newest commit as of `at`, or None. The branch defaults to the default branch."""
        pushes = self.branches.get(branch or self.default_branch, [])
        return next((commit for commit in reversed(pushes) if at is None or commit.at <= at), None)

    def file_at(self, path: str, commit: Commit | None = None) -> str | None:
        """Return a file's text at a commit, by default the default branch's, or None if there is no such file."""
        return self.contents_at.get(commit.sha if commit else "", {}).get(path, self.contents.get(path))

    def job(self, job_id: int) -> Job | None:
        """Return the job with this id, or None."""
        run = self.runs.get(job_id // IDS_PER_RUN)
        return next((job for job in run.filled().jobs if job.id == job_id), None) if run else None

    def artifact(self, artifact_id: int) -> Artifact | None:
        """Return the artifact with this id, or None."""
        run = self.runs.get(artifact_id // IDS_PER_RUN)
        return next((item for item in run.filled().artifacts if item.id == artifact_id), None) if run else None

    def take_number(self) -> int:
        """Return the next number for an issue or a pull request, which share one sequence."""
        self.next_number += 1
        return self.next_number - 1


def repository_id(name: str) -> int:
    """Return a stable GitHub id for the repository OWNER/NAME."""
    return 100_000_000 + zlib.crc32(name.lower().encode()) % 800_000_000
