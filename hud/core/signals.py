"""Every signal, by which a feature notifies those that it may not import. They listen in their `receivers.py`.

Receivers run at once, inside the sender's transaction, from the last feature to the first.
"""

from functools import cache
from importlib import import_module
from typing import Any

from django.dispatch import Signal

from hud.features import modules_of


class FeatureSignal(Signal):
    """A signal that connects the features' receivers when it is first sent.

    Importing them as Django starts would slow the commands that never send one, such as `hud upload`.
    """

    def send(self, sender: Any = None, **named: Any) -> list[tuple[Any, Any]]:
        """Call the receivers. No sender need be given."""
        connect_receivers()
        return super().send(sender, **named)


@cache
def connect_receivers() -> None:
    """Import each feature's `receivers.py`, once."""
    for name in reversed(modules_of("receivers")):
        import_module(name)


# Facts

repository_polled = FeatureSignal()
"""Sent by `sync` on each poll of a repository, when it has queued the lists to read.

Arguments: `repository`.
"""

runs_changed = FeatureSignal()
"""Sent by `sync` and `releases` when runs or jobs of these commits were stored, moved on or dropped.

Arguments: `repository`, `shas`.
"""

jobs_changed = FeatureSignal()
"""Sent by `sync` and `uploads` when jobs finish, or gain results, failures, an environment or a pull request.

Arguments: `repository`, `job_ids`.
"""

failures_replaced = FeatureSignal()
"""Sent by `sync` when a job's stored failures are replaced, with each old row and the new rows that continue it.

Arguments: `repository`, `job`, `successors`.
"""

tests_renamed = FeatureSignal()
"""Sent by `ci` on `hud reanalyze`, when stored results have taken up corrected test ids.

Arguments: `repository`, `renames` (each old id with its new one), `file_ids` (of the old ids).
"""

log_downloaded = FeatureSignal()
"""Sent by `sync` when a job's log is in a local file, before it is explained.

Arguments: `job`, `path`.
"""

usage_stored = FeatureSignal()
"""Sent by `ci` when a job's usage log is stored.

Arguments: `repository`, `job`.
"""

trunk_changed = FeatureSignal()
"""Sent by `sync` when a trunk branch has new commits, or one of them has gained its files.

Arguments: `repository`, `branch`.
"""

commits_added = FeatureSignal()
"""Sent by `sync` after `trunk_changed`, with the records of a listed branch's new commits, newest first.

Arguments: `repository`, `branch`, `commits`.
"""

workflow_renamed = FeatureSignal()
"""Sent by `sync` when a workflow has a new name, and no other has its old one.

Arguments: `repository`, `old`, `new`.
"""

branch_renamed = FeatureSignal()
"""Sent by `sync` when the default branch has a new name.

Arguments: `repository`, `old`, `new`.
"""

pulls_changed = FeatureSignal()
"""Sent by `sync` when pull requests are stored, gain a merge base, or are named by a webhook.

Arguments: `repository`, `numbers`.
"""

pulls_stored = FeatureSignal()
"""Sent by `sync` after `pulls_changed`, with the rows of the pull requests that are new or differ.

Arguments: `repository`, `pulls`.
"""

comment_posted = FeatureSignal()
"""Sent by `sync` with the webhook's JSON when a comment is created or edited.

Arguments: `repository`, `payload`.
"""

comment_deleted = FeatureSignal()
"""Sent by `sync` when a webhook says that a comment was deleted.

Arguments: `repository`, `comment_id`.
"""

issue_changed = FeatureSignal()
"""Sent by `sync` with the record of an issue that a webhook names.

Arguments: `repository`, `issue`.
"""

rules_changed = FeatureSignal()
"""Sent by `sync` on `hud reanalyze`, when saved log rules are applied, and when jobs change their lane or trunk.

Arguments: `repository`.
"""

conclusions_reset = FeatureSignal()
"""Sent by `sync` after `rules_changed`, once the rebuilding of verdicts and incidents is queued.

Arguments: `repository`.
"""

app_permissions_wanted = FeatureSignal()
"""Sent by `sync` to ask what the GitHub App needs. A receiver returns, say, `{"contents": "write"}` while its switch is
on, and otherwise `{}`.

Arguments: `repository`.
"""

# Verdicts

jobs_ingested = FeatureSignal()
"""Sent by `triage` in a round, with the jobs whose facts changed, before it judges them.

Arguments: `repository`, `job_ids`.
"""

verdicts_changed = FeatureSignal()
"""Sent by `triage` when jobs have been judged, or wait to be judged again.

Arguments: `repository`, `job_ids`.
"""

jobs_judged = FeatureSignal()
"""Sent by `triage` in a round, with every job that the round touched, once their verdicts are stored.

Arguments: `repository`, `job_ids`.
"""

round_finished = FeatureSignal()
"""Sent by `triage` after each round.

Arguments: `repository`.
"""

flake_stopped = FeatureSignal()
"""Sent by `triage` when it has ended a test's waiver, since the flake has stopped.

Arguments: `repository`, `waiver`.
"""
