"""The forms for a repository's scope and for a new token."""

from typing import Any

from django import forms

from hud.accounts.models import ApiToken
from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.sync.queries.settings import workflow_problem
from hud.ui.forms import LinesField
from ingest.scope import Scope

MAX_NAMED = 20


class ScopeForm(forms.Form):
    """Which of a repository's workflows, jobs and branches are read, and where public copies of their files are."""

    workflows = LinesField(required=False, help_text="Names or file names, one per line; * is a wildcard.")
    jobs = LinesField(required=False, help_text="Job names, with or without “workflow / ” in front.")
    branches = LinesField(
        required=False, help_text="Synced as trunk. The default branch and pull requests are always synced."
    )
    focus = forms.CharField(
        required=False,
        help_text="GPU families, like mi200, whose passing jobs are downloaded too, not only the failed ones.",
    )
    baseline_jobs = LinesField(
        label="Daily baseline",
        required=False,
        help_text="Jobs to compare with on the Parity page, as “workflow / job”. Synced for one commit a day.",
    )
    s3_logs_url = forms.URLField(
        label="S3 logs",
        required=False,
        assume_scheme="https",
        help_text="A public copy of each log is at URL/JOB_ID.",
    )
    s3_artifacts_url = forms.URLField(
        label="S3 artifacts",
        required=False,
        assume_scheme="https",
        help_text="Public copies are at URL/OWNER/REPO/RUN/ATTEMPT/artifact/NAME.",
    )

    def __init__(self, *args: Any, repository: Repository | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.repository = repository

    def clean_focus(self) -> list[str]:
        """Return the GPU families, which commas or spaces separate. A gfx target stands for its family."""
        known = {family.name for family in conventions().families}
        if self.repository:
            stored = Job.objects.filter(repository=self.repository).values_list("gpu", flat=True).distinct()
            known.update(filter(None, stored))
        families = []
        for word in str(self.cleaned_data["focus"]).lower().replace(",", " ").split():
            spelled = (family.name for family in conventions().families if family.spellings.fullmatch(word))
            family = word if word in known else conventions().family_of_gfx(word) or next(spelled, None)
            if not family:
                raise forms.ValidationError(f"{word} is not a GPU family. Choose from {', '.join(sorted(known))}.")
            families.append(family)
        return list(dict.fromkeys(families))

    def clean_baseline_jobs(self) -> list[str]:
        """Refuse a line that names no workflow."""
        lines: list[str] = self.cleaned_data["baseline_jobs"]
        if any(" / " not in line for line in lines):
            raise forms.ValidationError("Start each line with the workflow's name, like trunk / *cuda* / test*.")
        return lines

    def clean_workflows(self) -> list[str]:
        """Refuse new workflows that match none of the repository's."""
        lines: list[str] = self.cleaned_data["workflows"]
        repository = self.repository
        if repository and lines != repository.workflows and workflow_problem(repository, Scope(lines)):
            names = sorted({repository.workflow_names[key] for key in repository.workflow_files})
            raise forms.ValidationError(
                f"No workflow matches {', '.join(lines)}. The workflows are {', '.join(names[:MAX_NAMED])}"
                + (" and more." if len(names) > MAX_NAMED else ".")
            )
        return lines


class TokenForm(forms.Form):
    """The name and scope of a new API token."""

    name = forms.CharField(max_length=100, help_text="Who uses the token, like “MI300 bench”.")
    scope = forms.ChoiceField(choices=ApiToken.Scope.choices)
