"""The form of the bot's settings."""

import re
from typing import Any

from django import forms

from hud.bot.models import BotSettings
from hud.bot.services.checks import CHECK_NAME
from hud.core.models import Repository
from hud.triage.analysis.waivers import matches_lane
from hud.triage.queries.waivers import lane_names
from hud.ui.forms import LinesField

HANDLE = re.compile(r"[a-z0-9][a-z0-9-]{0,38}", re.IGNORECASE | re.ASCII)
MODES = [
    (BotSettings.Mode.OFF, "Off: no comment anywhere"),
    (BotSettings.Mode.PREVIEW, "Preview: the comment is shown on each pull request's page here"),
    (BotSettings.Mode.ON, "On: it is posted on GitHub, and commands are obeyed"),
]
MAX_DAILY_CAP = 1000


class BotForm(forms.Form):
    """The editable fields of a repository's `BotSettings`."""

    mode = forms.ChoiceField(choices=MODES, help_text="Switching it on leaves old, idle pull requests alone.")
    handle = forms.CharField(
        help_text="Commands start with @ and this. GitHub notifies an account of that name, so choose one you own."
    )
    sets_check = forms.BooleanField(
        label=f"Set the “{CHECK_NAME}” check", required=False, help_text="It passes only when nothing blocks."
    )
    required_lanes = LinesField(
        required=False,
        help_text="One to a line, as workflow / job (config) or its leading parts. The check waits for each, "
        "unless its workflow's path filter leaves the pull request out.",
    )
    reruns_infra = forms.BooleanField(label="Re-run infrastructure failures once", required=False)
    reruns_per_day = forms.IntegerField(label="Most jobs re-run in a day", min_value=0, max_value=MAX_DAILY_CAP)
    keeps_issues = forms.BooleanField(
        label="Open, update and close issues for flaky tests",
        required=False,
        help_text="PyTorch's CI skips a test while its DISABLED issue is open.",
    )
    issues_per_day = forms.IntegerField(label="Most changes to issues in a day", min_value=0, max_value=MAX_DAILY_CAP)

    def __init__(self, repository: Repository, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.repository = repository

    def clean_handle(self) -> str:
        """Return the handle without its `@`, if it could be a GitHub login."""
        handle = str(self.cleaned_data["handle"]).removeprefix("@")
        if not HANDLE.fullmatch(handle):
            raise forms.ValidationError("Use up to 39 letters, digits and hyphens, as in a GitHub login.")
        return handle

    def clean_required_lanes(self) -> list[str]:
        """Return the distinct lane names, if each matches a known lane.

        A mistyped one would keep every check pending.
        """
        names = list(dict.fromkeys(self.cleaned_data["required_lanes"]))
        lanes = lane_names(self.repository).values()
        for name in names:
            if not any(matches_lane(name, lane) for lane in lanes):
                raise forms.ValidationError(f"No job that has been read is named “{name}”.")
        return names
