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
        help_text="The one that owns the repositories. Leave it empty for your own account.",
        error_messages={"invalid": "Write only its name, like pytorch."},
    )
    public = forms.BooleanField(
        label="Make it public",
        required=False,
        help_text="Only members of its organization can sign in with a private App, and only you if it is your own. "
        "Anyone on GitHub can sign in with a public one, which outside contributors need, and install it elsewhere. "
        "Either way, people get only the rights that they have on each repository.",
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
        label="More trunk branches", required=False, help_text="One per line, like v9; * stands for any text."
    )
    add = forms.CharField(required=False, widget=forms.HiddenInput)
