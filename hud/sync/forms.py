"""The form that creates the GitHub App."""

from django import forms


class AppForm(forms.Form):
    """The choices that go into a new GitHub App's manifest."""

    name = forms.CharField(max_length=34, help_text="It signs the comments, and must be unique on GitHub.")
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
