"""The form for a repository's release branches, bots and ticket tracker."""

import re

from django import forms
from django.core.validators import URLValidator

from hud.sync.services.repositories import parse_repository_name
from hud.ui.forms import LinesField
from ingest.parsers.tickets import PLACEHOLDER, ticket_url

LOGIN = re.compile(r"[\w-]{1,100}(?:\[bot\])?", re.ASCII)
PROJECT = re.compile(r"[A-Z][A-Z0-9]{1,30}")
PASTED_TICKET = re.compile(r"(?<=[/=])[A-Z][A-Z0-9]{1,30}-\d+/?$")


def _words(text: str) -> list[str]:
    """Split the text at whitespace, commas and semicolons, dropping repeats."""
    return list(dict.fromkeys(re.sub("[,;]", " ", text).split()))


class ReleasesForm(forms.Form):
    """A repository's release branches, upstream, trusted bots and ticket tracker."""

    release_branches = LinesField(
        label="More release branches",
        required=False,
        help_text="One per line; * is a wildcard. release/*, releases/* and release-* count already.",
    )
    upstream = forms.CharField(
        required=False, help_text="OWNER/REPO to compare failing tests with. Add that repository here too."
    )
    bot_accounts = forms.CharField(
        required=False, help_text="Logins whose comments on Jenkins builds and cherry-picks are trusted."
    )
    trust_nobody = forms.BooleanField(
        label="Ignore all bot comments", required=False, help_text="Saves up to one request per poll."
    )
    tracker_url = forms.CharField(
        label="Tracker", required=False, help_text="A ticket's URL, like https://jira.example.com/browse/{key}."
    )
    ticket_projects = forms.CharField(
        required=False, help_text="Like SWDEV, ROCM. Empty links anything that looks like a ticket key."
    )

    def clean_release_branches(self) -> list[str]:
        """Return the branch patterns as a list."""
        return _words(" ".join(self.cleaned_data["release_branches"]))

    def clean_upstream(self) -> str:
        """Return the upstream as `OWNER/REPO`, also from a pasted URL, or ""."""
        try:
            return self.cleaned_data["upstream"] and parse_repository_name(self.cleaned_data["upstream"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_bot_accounts(self) -> list[str] | None:
        """Return the logins, or None for the server's default."""
        logins = [word.removeprefix("@") for word in _words(self.cleaned_data["bot_accounts"])]
        wrong = [login for login in logins if not LOGIN.fullmatch(login)]
        if wrong:
            raise forms.ValidationError(f"{wrong[0]!r} is not a GitHub login.")
        return logins or None

    def clean_tracker_url(self) -> str:
        """Return the tracker's URL, with a pasted ticket key replaced by the placeholder."""
        typed = PASTED_TICKET.sub(PLACEHOLDER, self.cleaned_data["tracker_url"])
        if not typed:
            return ""
        tracker = typed if "://" in typed else f"https://{typed}"
        message = "Give a ticket's URL, beginning with https:// or http://."
        # A tracker inside a company often has a bare host name, which the validator would refuse.
        sample = re.sub(r"(?<=://)[\w-]+(?=:\d|/|$)", "localhost", tracker, count=1)
        try:
            URLValidator(["http", "https"], message=message)(ticket_url(sample, "KEY-1"))
        except ValueError:
            raise forms.ValidationError(message) from None
        return tracker

    def clean_ticket_projects(self) -> list[str]:
        """Return the project keys in upper case. A ticket's key counts as its project's."""
        projects = [word.partition("-")[0] for word in _words(self.cleaned_data["ticket_projects"].upper())]
        wrong = [project for project in projects if not PROJECT.fullmatch(project)]
        if wrong:
            raise forms.ValidationError(f"{wrong[0]!r} is not a project's key, like SWDEV.")
        return projects
