"""What people send to change incidents, verdicts and waivers."""

from typing import Any

from django import forms

from hud.ci.models import Failure, Job
from hud.core.models import Repository
from hud.triage.models import Activity, Incident
from hud.triage.services.quarantine import DEFAULT_DAYS
from hud.triage.services.waivers import MAX_WAIVER_DURATION
from hud.ui.forms import LinesField

MAX_ID_DIGITS = 18


class RawTextField(forms.CharField):
    """Optional text that is passed on as it was typed. The services clean it, and say why they refuse it."""

    def __init__(self) -> None:
        super().__init__(required=False, strip=False)
        self.validators = []


class IncidentChangeForm(forms.Form):
    """One change to an incident. `value` is the assignee, the note, the link, or another incident's id."""

    change = forms.ChoiceField(choices=[(name, name) for name in ("assign", "note", "link", "merge", "unmerge")])
    value = RawTextField()

    def other_incident(self, repository: Repository) -> Incident:
        """Return the incident whose id is `value`. Raise ValueError if the repository has none."""
        value = self.cleaned_data["value"]
        if value.isdecimal() and len(value) <= MAX_ID_DIGITS:
            incident = Incident.objects.filter(repository=repository, pk=int(value)).first()
            if incident:
                return incident
        raise ValueError("Choose an incident of this repository.")


class NoteForm(forms.Form):
    """A change to one of an incident's notes."""

    note = forms.IntegerField(min_value=1, max_value=10**MAX_ID_DIGITS)
    text = RawTextField()

    @property
    def deletes(self) -> bool:
        """Whether the button that deletes the note was pressed."""
        return "delete" in self.data

    def note_of(self, incident: Incident) -> Activity:
        """Return the note that the form names. Raise ValueError if the incident has no such note."""
        note = incident.activity.filter(action=Activity.Action.NOTE, pk=self.cleaned_data.get("note", 0)).first()
        if not note:
            raise ValueError("This note has been deleted.")
        return note


class OverruleForm(forms.Form):
    """A person's verdict on a job, or on one of its failures.

    A failure is named by its `test` and `digest`, which stay the same when its row is rebuilt.
    """

    test = RawTextField()
    digest = RawTextField()
    verdict = RawTextField()
    reason = RawTextField()

    @property
    def restores(self) -> bool:
        """Whether the button that takes an overrule back was pressed."""
        return "restore" in self.data

    def subject(self, job: Job) -> Job | Failure:
        """Return the failure that the form names, or else the job. Raise ValueError if that failure is gone."""
        if not self.cleaned_data["digest"]:
            return job
        for failure in job.failures.all():
            if (failure.test or "", failure.digest) == (self.cleaned_data["test"], self.cleaned_data["digest"]):
                return failure
        raise ValueError("The job has been explained again, and no longer has this failure.")


class WaiverForm(forms.Form):
    """A new local waiver of a job or a test."""

    job_name = forms.CharField(
        label="Job", required=False, widget=forms.TextInput({"list": "lanes"}), help_text="workflow / job (config)"
    )
    test = forms.CharField(label="Or one test", required=False, help_text="file::Class::name")
    signatures = LinesField(
        label="The test's errors", required=False, help_text="One per line. Empty means the errors seen so far."
    )
    any_error = forms.BooleanField(
        label="Or any error", required=False, help_text="A change that breaks the test will not be blocked."
    )
    gpus = forms.CharField(
        label="GPU families",
        required=False,
        help_text="Like mi200, MI250, gfx90a or all. Empty means those that the test failed on, or all for a job.",
    )
    owner = forms.CharField(help_text="A name, or an email address to get a warning before the waiver expires.")
    days = forms.IntegerField(
        label="Days until expiry", min_value=1, max_value=MAX_WAIVER_DURATION.days, initial=DEFAULT_DAYS
    )
    reason = forms.CharField()


class QuarantineForm(forms.Form):
    """The owner and the duration of the waivers for a flaky incident."""

    owner = RawTextField()
    days = forms.IntegerField(min_value=1, max_value=MAX_WAIVER_DURATION.days)

    def terms(self) -> dict[str, Any]:
        """Return the fields, or raise ValueError."""
        if not self.is_valid():
            raise ValueError(f"Give a number of days from 1 to {MAX_WAIVER_DURATION.days}.")
        return self.cleaned_data
