"""The forms for a repository's scope and for a new token."""

from django import forms

from hud.accounts.models import ApiToken
from hud.ui.forms import LinesField


class ScopeForm(forms.Form):
    """Which of a repository's workflows, jobs and branches are read, and where public copies of their files are."""

    workflows = LinesField(required=False, help_text="Names or file names, one to a line; * stands for any text.")
    jobs = LinesField(required=False, help_text="Job names, with or without “workflow / ” in front.")
    branches = LinesField(
        required=False, help_text="Read only these, as trunk, beside the default branch and pull requests."
    )
    focus = forms.CharField(
        required=False,
        help_text="GPU families, like mi200, whose passing jobs are read in full. Failed jobs always are.",
    )
    s3_logs_url = forms.URLField(
        label="S3 logs",
        required=False,
        assume_scheme="https",
        help_text="A public copy of each log is at ADDRESS/JOB_ID.",
    )
    s3_artifacts_url = forms.URLField(
        label="S3 artifacts",
        required=False,
        assume_scheme="https",
        help_text="Public copies are at ADDRESS/OWNER/REPO/RUN/ATTEMPT/artifact/NAME.",
    )

    def clean_focus(self) -> list[str]:
        """Split the GPU families at commas or spaces, in lower case."""
        return str(self.cleaned_data["focus"]).lower().replace(",", " ").split()


class TokenForm(forms.Form):
    """The name and scope of a new API token."""

    name = forms.CharField(max_length=100, help_text="What will use it, like “MI300 bench”.")
    scope = forms.ChoiceField(label="It may", choices=ApiToken.Scope.choices)
