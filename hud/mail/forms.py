"""The forms for a subscription and for an alert channel."""

from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms

from hud.core.analysis.weeks import WEEKDAYS
from hud.core.models import Repository
from hud.mail.models import ReportFilter, Topic
from hud.mail.queries.report_choices import report_choices
from hud.mail.services.email_addresses import normalize_email
from hud.ui.forms import ParsedField, clean_webhook_url

REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")


@cache
def _zones_by_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def common_zones() -> list[str]:
    """Return the time zones that the form suggests."""
    return ["UTC", *sorted(name for name in _zones_by_lower_case().values() if name.startswith(REGIONS))]


def parse_time_zone(text: str) -> str:
    """Return a time zone's proper name, or raise ValueError. It may be in any case, with spaces for underscores."""
    name = _zones_by_lower_case().get(text.strip().lower().replace(" ", "_"))
    if name:
        return name
    raise ValueError(f"{text[:80]!r} is not a time zone. Write it like America/Chicago, or UTC.")


class RepositoryForm(forms.Form):
    """A form whose `gpu` and `owner` fields offer what the repository has, and are removed if it has none."""

    def __init__(self, repository: Repository, data: Any = None, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)
        self.choices = report_choices(repository)
        if self.choices.gpus:
            self.offer("gpu", [("", "all"), *((gpu, gpu.upper()) for gpu in self.choices.gpus)])
        else:
            del self.fields["gpu"]
        if self.choices.owners:
            self.offer("owner", [("", "all"), *((name, name) for name in self.choices.owners)])
        else:
            del self.fields["owner"]

    def offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        """Set the choices of the field with this name."""
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices


class FilterForm(RepositoryForm):
    """The GPU family, branch and workflows that a report covers."""

    gpu = forms.ChoiceField(label="GPU family", required=False)
    branch = forms.ChoiceField(required=False)
    workflow = forms.MultipleChoiceField(
        label="Workflows", required=False, widget=forms.CheckboxSelectMultiple, help_text="None means all."
    )
    owner = forms.ChoiceField(label="Owner of tests", required=False, help_text="Only their incidents and tests.")

    def __init__(self, repository: Repository, data: Any = None, **options: Any) -> None:
        super().__init__(repository, data, **options)
        self.offer("branch", [("", "all, with PRs"), *((name, name) for name in self.choices.branches)])
        self.offer("workflow", [(name, name) for name in self.choices.workflows])

    def clean_workflow(self) -> tuple[str, ...]:
        """Return the chosen workflows, sorted, unless they are too many for the email's links."""
        names = tuple(sorted(set(self.cleaned_data["workflow"])))
        try:
            ReportFilter(workflows=names).check()
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return names

    @property
    def chosen(self) -> ReportFilter:
        """The filter that a valid form describes."""
        return ReportFilter(
            self.cleaned_data.get("gpu", ""),
            self.cleaned_data["branch"],
            self.cleaned_data["workflow"],
            self.cleaned_data.get("owner", ""),
        )


class SubscriptionForm(FilterForm):
    """A report's filter, with the email address that gets it and the time of the week."""

    address = ParsedField(
        normalize_email, label="Email address", widget=forms.TextInput({"inputmode": "email", "autocomplete": "email"})
    )
    is_list = forms.BooleanField(label="Mailing list", required=False, help_text="Skips the confirmation email.")
    weekday = forms.TypedChoiceField(choices=list(enumerate(WEEKDAYS)), coerce=int)
    hour = forms.TypedChoiceField(choices=[(hour, f"{hour:02}:00") for hour in range(24)], coerce=int, initial=8)
    time_zone = ParsedField(parse_time_zone, initial="UTC", widget=forms.TextInput({"list": "time-zones"}))
    field_order = ["address", "is_list"]

    def __init__(self, repository: Repository, data: Any = None, *, may_add_lists: bool, **options: Any) -> None:
        super().__init__(repository, data, **options)
        if not may_add_lists:
            del self.fields["is_list"]

    @property
    def schedule(self) -> tuple[int, int, str]:
        """The weekday, hour and time zone of a valid form."""
        return self.cleaned_data["weekday"], self.cleaned_data["hour"], self.cleaned_data["time_zone"]


class ChannelForm(RepositoryForm):
    """An alert channel: an email address or a webhook, and what it is alerted on."""

    address = ParsedField(normalize_email, label="Email address", required=False)
    webhook = ParsedField(
        clean_webhook_url,
        label="Or a webhook URL",
        required=False,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="Slack or Slack-compatible. Stored encrypted and never shown again.",
    )
    topics = forms.MultipleChoiceField(
        label="Alert on", choices=Topic.choices, initial=Topic.values, widget=forms.CheckboxSelectMultiple
    )
    gpu = forms.ChoiceField(label="GPU family", required=False)
    owner = forms.ChoiceField(
        label="Owner of tests", required=False, help_text="Only regressions and expiring waivers of their tests."
    )

    def clean(self) -> None:
        """Require exactly one of the email address and the webhook."""
        if not self.errors and bool(self.cleaned_data["address"]) == bool(self.cleaned_data["webhook"]):
            raise forms.ValidationError("Give either an email address or a webhook URL.")
