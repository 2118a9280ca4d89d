"""The form that creates the GitHub App, and the one for trunk branches."""

from django import forms

from hud.ui.forms import LinesField


class AppForm(forms.Form):
    """The choices that go into a new GitHub App's manifest."""

    name = forms.CharField(max_length=34, help_text="Shown as the author of comments. Must be unique on GitHub.")
    organization = forms.RegexField(
        r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        required=False,
        strip=True,
        help_text="The repositories' owner. Leave empty for your own account.",
        error_messages={"invalid": "Enter only the name, like pytorch."},
    )
    public = forms.BooleanField(
        label="Public App",
        required=False,
        help_text="Public: anyone on GitHub can sign in, as outside contributors must, and install the App. "
        "Private: only you, or the organization's members. Everyone gets the same permissions as on GitHub.",
    )
    webhooks = forms.BooleanField(
        label="Send webhooks", required=False, help_text="GitHub must be able to reach this server."
    )


class TrunkForm(forms.Form):
    """The branches that count as trunk, and the default branch of a repository without GitHub."""

    default_branch = forms.CharField(
        required=False,
        max_length=250,
        help_text="Pages open on this branch. It inherits the history of a branch that it continues.",
    )
    branches = LinesField(
        label="More trunk branches", required=False, help_text="One per line, like v9; * is a wildcard."
    )
    add = forms.CharField(required=False, widget=forms.HiddenInput)
