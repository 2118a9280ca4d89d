"""The forms of the bot's settings and of its buttons."""

import re
from collections.abc import Collection
from typing import Any

from django import forms

from hud.bot.analysis import MAX_REASON_LENGTH, Arguments
from hud.bot.models import BotSettings
from hud.bot.queries.settings import SWITCHES
from hud.bot.services.checks import CHECK_NAME
from hud.core.models import Repository
from hud.triage.analysis.waivers import matches_lane
from hud.triage.queries.waivers import lane_names
from hud.ui.forms import LinesField

HANDLE = re.compile(r"[a-z0-9][a-z0-9-]{0,38}", re.IGNORECASE | re.ASCII)
MODES = [
    (BotSettings.Mode.OFF, "Off: no comments"),
    (BotSettings.Mode.PREVIEW, "Preview: show comments here only"),
    (BotSettings.Mode.ON, "On: post comments and run commands"),
]
MERGE_METHODS = [("squash", "Squash"), ("merge", "Merge commit"), ("rebase", "Rebase")]
MAX_DAILY_CAP = 1000


class BotForm(forms.Form):
    """The editable fields of a repository's `BotSettings`."""

    mode = forms.ChoiceField(choices=MODES, help_text="Old, idle pull requests get no comment.")
    handle = forms.CharField(
        help_text="Commands start with @HANDLE. GitHub notifies the account of that name, so choose one you own."
    )
    sets_check = forms.BooleanField(
        label=f"Set the “{CHECK_NAME}” check", required=False, help_text="Passes only when nothing blocks."
    )
    required_lanes = LinesField(
        required=False,
        help_text="Jobs that the check waits for, unless a path filter skips their workflow. "
        "One per line: workflow / job (config), or its leading parts.",
    )
    commands = forms.MultipleChoiceField(
        label="Commands that change code",
        choices=[(word, word) for word in SWITCHES],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Each is also a button, and needs write access to Contents. Untick those that another bot handles.",
    )
    merge_method = forms.ChoiceField(
        choices=MERGE_METHODS, required=False, help_text="Falls back to a method that the repository allows."
    )
    other_bot_commands = LinesField(
        label="Your own bot's commands",
        required=False,
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="Shown in place of a command that is off. One per line, as in "
        "“cherry-pick: @mybot pick {branch}” or “revert: @mybot revert {reason}”.",
    )
    reruns_infra = forms.BooleanField(label="Re-run infrastructure failures once", required=False)
    reruns_per_day = forms.IntegerField(label="Max re-runs per day", min_value=0, max_value=MAX_DAILY_CAP)
    keeps_issues = forms.BooleanField(
        label="Open, update and close issues for flaky tests",
        required=False,
        help_text="PyTorch's CI skips a test while its DISABLED issue is open.",
    )
    issues_per_day = forms.IntegerField(
        label="Max flaky-test issue changes per day", min_value=0, max_value=MAX_DAILY_CAP
    )
    incident_issues = forms.ChoiceField(
        label="Issues for incidents",
        choices=BotSettings.Filing.choices,
        required=False,
        help_text="Issues are updated, and closed once jobs pass. Automatic covers regressions, hosts and outages.",
    )
    incident_issues_per_day = forms.IntegerField(
        label="Max incident issue changes per day",
        min_value=0,
        max_value=MAX_DAILY_CAP,
        required=False,
        help_text="Applies separately to filing, updating and closing.",
    )

    def __init__(self, repository: Repository, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.repository = repository

    def clean_handle(self) -> str:
        """Return the handle without its `@`, if it could be a GitHub login."""
        handle = str(self.cleaned_data["handle"]).removeprefix("@")
        if not HANDLE.fullmatch(handle):
            raise forms.ValidationError("Use up to 39 letters, digits and hyphens, as in a GitHub login.")
        return handle

    def clean_merge_method(self) -> str:
        """Return the merge method, by default squash."""
        return self.cleaned_data["merge_method"] or "squash"

    def clean_other_bot_commands(self) -> list[str]:
        """Return the lines, if each starts with a command's name and a colon."""
        lines: list[str] = self.cleaned_data["other_bot_commands"]
        for line in lines:
            word, _, command = line.partition(":")
            if word.strip() not in SWITCHES or not command.strip():
                raise forms.ValidationError(f"“{line}” must be one of {', '.join(SWITCHES)}, a colon, and a command.")
        return lines

    def clean_incident_issues(self) -> str:
        """Return who files incidents' issues. A post that leaves it out keeps the setting."""
        return str(self.cleaned_data["incident_issues"] or self.initial.get("incident_issues", BotSettings.Filing.OFF))

    def clean_incident_issues_per_day(self) -> int:
        """Return the daily cap. A post that leaves it out keeps the setting."""
        cap: int | None = self.cleaned_data["incident_issues_per_day"]
        return self.initial.get("incident_issues_per_day", 0) if cap is None else cap

    def clean_required_lanes(self) -> list[str]:
        """Return the distinct lane names, if each matches a known lane.

        A mistyped one would keep every check pending.
        """
        names = list(dict.fromkeys(self.cleaned_data["required_lanes"]))
        lanes = lane_names(self.repository).values()
        for name in names:
            if not any(matches_lane(name, lane) for lane in lanes):
                raise forms.ValidationError(f"No synced job is named “{name}”.")
        return names


class CommandForm(forms.Form):
    """What a command's button sends."""

    sha = forms.CharField(required=False)
    onto = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    reason = forms.CharField(required=False, max_length=MAX_REASON_LENGTH)
    incident = forms.IntegerField(required=False, min_value=1, max_value=2**31)

    def arguments(self, accepted: Collection[str]) -> Arguments:
        """Return the fields that a command takes. Raise ValueError if one is wrong."""
        if not self.is_valid():
            raise ValueError(" ".join(f"{name}: {errors[0]}" for name, errors in self.errors.items()))
        if "onto" in accepted and not any(self.cleaned_data["onto"] or ()):
            raise ValueError("Choose at least one branch.")
        return Arguments(**{name: self.cleaned_data[name] for name in accepted})
