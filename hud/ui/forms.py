"""Forms and fields that several features share."""

from collections.abc import Callable
from datetime import date
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.validators import URLValidator

MAX_DAYS = 3650
MAX_DAYS_DIGITS = 5
YEARS = range(2000, 3000)


class LinesField(forms.CharField):
    """A list, typed one per line."""

    widget = forms.Textarea(attrs={"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        """Show a list as lines."""
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        """Return the lines that are not blank, stripped."""
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class ParsedField(forms.CharField):
    """A text field that is cleaned by a function, whose ValueError becomes the field's error."""

    def __init__(self, parse: Callable[[str], str], **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def clean(self, value: Any) -> str:
        text = super().clean(value)
        try:
            return self.parse(text) if text else ""
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


def clean_webhook_url(text: str) -> str:
    """Return the text if it is an HTTP or HTTPS URL, or else raise ValueError."""
    try:
        parts = urlsplit(text)
        # Django's check wants a dot in the host, which a name inside a company's network may lack.
        URLValidator(["http", "https"])(parts._replace(netloc="example.com").geturl())
        valid = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0 and len(text.split()) == 1
    except (ValueError, forms.ValidationError):
        valid = False
    if not valid:
        raise ValueError("That is not a webhook URL. Write it like https://hooks.slack.com/services/....")
    return text


class FilterForm(forms.Form):
    """The filter bar's query string. A value that makes no sense is ignored, so that the page still opens."""

    branch = forms.CharField(required=False)
    gpu = forms.CharField(required=False)
    config = forms.CharField(required=False)
    owner = forms.CharField(required=False)
    days = forms.CharField(required=False)
    # A weekly report's links carry it, so that they show that week whenever they are opened.
    until = forms.CharField(required=False)

    def clean_gpu(self) -> str:
        """Return the GPU family in lower case."""
        return str(self.cleaned_data["gpu"]).lower()

    def clean_days(self) -> int | None:
        """Return the number of days, up to ten years."""
        text = self.cleaned_data["days"]
        if not text.isdecimal() or len(text) > MAX_DAYS_DIGITS:
            return None
        return min(int(text), MAX_DAYS) or None

    def clean_until(self) -> date | None:
        """Return the last day to show."""
        try:
            day = date.fromisoformat(self.cleaned_data["until"])
        except ValueError:
            return None
        return day if day.year in YEARS else None
