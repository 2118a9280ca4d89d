"""The forms that add a local account and change its role."""

from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.validators import UnicodeUsernameValidator

ROLES = {"reader": "Reader", "triager": "Triager", "administrator": "Administrator"}


class RoleForm(forms.Form):
    """What a local account may do."""

    role = forms.ChoiceField(choices=ROLES)
    writes_to_github = forms.BooleanField(
        label="May write to GitHub",
        required=False,
        help_text="Post PR comments, re-run jobs, and open and close issues, with this server's token or App. "
        "Administrators always may.",
    )


class AccountForm(RoleForm):
    """A new local account's name and role."""

    field_order = ["username"]
    username = UsernameField(max_length=150, validators=[UnicodeUsernameValidator()])

    def clean_username(self) -> str:
        """Refuse a name that is taken, in any case."""
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError("That name is taken.")
        return name
