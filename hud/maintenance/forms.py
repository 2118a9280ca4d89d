"""The form of the settings for draining hosts."""

from typing import Any

from django import forms

from hud.bot.forms import MAX_DAILY_CAP
from hud.core.services.encryption import encrypt
from hud.maintenance.analysis import RUNNER_INPUT
from hud.maintenance.models import DrainSettings
from hud.ui.forms import ParsedField, clean_webhook_url


class DrainSettingsForm(forms.Form):
    """The editable fields of a repository's `DrainSettings`."""

    removes_labels = forms.BooleanField(
        label="Remove a drained host's runner labels on GitHub",
        required=False,
        help_text="Restored when the host returns. The token or App needs admin access to the runners.",
    )
    dispatches_burn_in = forms.BooleanField(
        label="Dispatch burn-in runs",
        required=False,
        help_text=f"For hosts drained by labels. The failed job's workflow must take the input “{RUNNER_INPUT}”, "
        "and use it as runs-on. The runs count towards bisection's daily cap.",
    )
    webhook = ParsedField(
        clean_webhook_url,
        label="Webhook URL",
        required=False,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="Drains the other hosts, such as Kubernetes nodes. Stored encrypted and never shown again.",
    )
    remove_webhook = forms.BooleanField(label="Remove the stored webhook", required=False)
    drains_per_day = forms.IntegerField(label="Max drains per day", min_value=0, max_value=MAX_DAILY_CAP)

    def __init__(self, stored: DrainSettings, data: Any = None) -> None:
        initial = {name: getattr(stored, name) for name in ("removes_labels", "dispatches_burn_in", "drains_per_day")}
        super().__init__(data, initial=initial, label_suffix="")
        self.stored = stored
        if stored.repository.local:
            del self.fields["removes_labels"], self.fields["dispatches_burn_in"]
        if stored.encrypted_webhook_url:
            self.fields["webhook"].label = "Replace the webhook URL"
        else:
            del self.fields["remove_webhook"]

    def save(self) -> None:
        """Store the settings of a valid form. An empty webhook keeps the stored one."""
        given = self.cleaned_data
        self.stored.removes_labels = given.get("removes_labels", False)
        self.stored.dispatches_burn_in = given.get("dispatches_burn_in", False)
        self.stored.drains_per_day = given["drains_per_day"]
        if given["webhook"]:
            self.stored.encrypted_webhook_url = encrypt(given["webhook"])
        elif given.get("remove_webhook"):
            self.stored.encrypted_webhook_url = ""
        self.stored.save()
