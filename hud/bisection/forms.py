"""The forms of bisection's settings, and of starting one."""

import re

from django import forms

from hud.bisection.analysis.inputs import PLACEHOLDER, PLACEHOLDERS
from hud.bisection.models import BisectionSettings
from hud.bot.forms import MAX_DAILY_CAP
from hud.ui.forms import LinesField

INPUT_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
MAX_BUDGET = 100_000


class SettingsForm(forms.Form):
    """The editable fields of a repository's `BisectionSettings`."""

    prefix = "bisection"

    mode = forms.ChoiceField(choices=BisectionSettings.Mode.choices, help_text="Off also stops running bisections.")
    budget_gpu_hours = forms.IntegerField(label="Max GPU-hours per bisection", min_value=1, max_value=MAX_BUDGET)
    runs_per_day = forms.IntegerField(label="Max dispatched runs per day", min_value=0, max_value=MAX_DAILY_CAP)
    tells_culprit = forms.BooleanField(label="Comment on the culprit's pull request", required=False)
    inputs = LinesField(
        label="Workflow inputs",
        required=False,
        help_text="One name=value per line, sent if the workflow declares that input. {files}: the failing test files. "
        "{modules}: the same without .py. {job}: the job's name.",
    )

    def clean_inputs(self) -> list[str]:
        """Return the lines as `name=value`, if each has that form and only known placeholders."""
        lines = []
        for line in self.cleaned_data["inputs"]:
            name, equals, value = (part.strip() for part in line.partition("="))
            if not (equals and INPUT_NAME.fullmatch(name)):
                raise forms.ValidationError(f"“{line}” is not written as name=value.")
            for placeholder in PLACEHOLDER.findall(value):
                if placeholder not in PLACEHOLDERS:
                    raise forms.ValidationError(f"{placeholder} is not one of {', '.join(PLACEHOLDERS)}.")
            lines.append(f"{name}={value}")
        return lines


class StartForm(forms.Form):
    """The budget beside the button that starts a bisection."""

    budget = forms.FloatField(required=False)

    def budget_or_error(self) -> float | None:
        """Return the budget, or None if it is blank. Raise ValueError if it is not a number."""
        if not self.is_valid():
            raise ValueError("The budget must be a number of GPU-hours above 0.")
        budget: float | None = self.cleaned_data["budget"]
        return budget
