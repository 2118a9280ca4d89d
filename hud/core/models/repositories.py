"""The repository, to which nearly every other row belongs."""

from datetime import datetime

from django.db import models

from hud.core.links import page_url
from ingest.scope import RELEASE_BRANCHES, Scope, matches_globs


class Repository(models.Model):
    """A repository whose CI is read, with its settings and the state of its syncing."""

    full_name = models.TextField()
    slug = models.TextField(unique=True)
    """The name in lower case, as it was added. It keeps working after a rename on GitHub."""
    default_branch = models.TextField(default="main")
    former_branches = models.JSONField(default=dict)
    """The default branch's earlier names, each with the Unix time at which its rename was noticed."""
    private = models.BooleanField(default=True)
    missing_since = models.DateTimeField(null=True)
    """Since when GitHub does not show it to the token."""
    hidden = models.BooleanField(default=False)
    """It went missing, and only the site's administrators see it until one of them decides."""
    html_url = models.TextField(default="")
    simulated = models.BooleanField(default=False)
    local = models.BooleanField(default=False)
    """Fed by uploads or Jenkins alone, so GitHub is never asked about it."""

    workflows = models.JSONField(default=list, blank=True)
    jobs = models.JSONField(default=list, blank=True)
    branches = models.JSONField(default=list, blank=True)
    focus = models.JSONField(default=list, blank=True)
    baseline_jobs = models.JSONField(default=list, blank=True)
    """Globs of `workflow / job`. Whatever `jobs` and `focus` say, these are read in full on one commit a day."""
    s3_logs_url = models.TextField(default="", blank=True)
    s3_artifacts_url = models.TextField(default="", blank=True)
    log_rules = models.TextField(default="", blank=True)

    release_branches = models.JSONField(default=list, blank=True)
    """Globs of more branches that count as trunk. Unlike `branches`, they leave nothing out."""
    fork_of = models.TextField(default="")
    upstream = models.TextField(default="", blank=True)
    """The repository to compare with, in place of the one that GitHub says this is a fork of."""
    bot_accounts = models.JSONField(null=True, blank=True)
    """Whose comments on builds and cherry-picks are trusted. Null stands for HUD_BOT_ACCOUNTS."""
    tracker_url = models.TextField(default="", blank=True)
    ticket_projects = models.JSONField(default=list, blank=True)

    since = models.DateTimeField()
    """Older runs are not read."""
    workflow_names = models.JSONField(default=dict)
    workflow_files = models.JSONField(default=dict)
    """Like the names, by the workflow's id, but only of those that the last poll listed."""
    polled_at = models.DateTimeField(null=True)
    next_poll_at = models.DateTimeField(null=True)
    swept_at = models.JSONField(default=dict)
    """When the runs of the last N days were last listed again, by N."""
    work_done = models.PositiveIntegerField(default=0)
    """Work items done since the queue was last empty, for the progress bar."""
    revision = models.BigIntegerField(default=0)
    """Rises with everything that may have changed a page."""

    installation = models.BigIntegerField(null=True)
    """The id of the GitHub App's installation. Without one, requests go with the plain token."""
    delivered_at = models.DateTimeField(null=True)
    delivered_event = models.TextField(default="")
    """The event of the last webhook that a worker processed."""

    def get_absolute_url(self) -> str:
        """Return the path of the repository's overview."""
        return page_url(self, "repository")

    @property
    def scope(self) -> Scope:
        """Which workflows, jobs and branches are read, and which GPU families in full."""
        branches = [*self.branches, *self.release_branches] if self.branches else []
        return Scope(self.workflows, self.jobs, branches, self.focus, self.baseline_jobs)

    @property
    def owner(self) -> str:
        """The user or organization in its full name."""
        return self.full_name.partition("/")[0]

    def branch_now(self, branch: str, at: datetime) -> str:
        """Return the present name of the branch that had this name at some time."""
        return self.default_branch if at.timestamp() < self.former_branches.get(branch, 0) else branch

    def is_trunk(self, branch: str) -> bool:
        """Return whether the branch is the default one, a release branch, or one that the scope names."""
        globs = (*RELEASE_BRANCHES, *self.release_branches, *self.branches)
        return branch == self.default_branch or matches_globs(branch, globs)
