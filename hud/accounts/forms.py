"""The form that adds a local account."""

from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.validators import UnicodeUsernameValidator

ROLES = {"reader": "Reader", "triager": "Triager", "administrator": "Administrator"}


class AccountForm(forms.Form):
    """A new local account's name and role."""

    username = UsernameField(max_length=150, validators=[UnicodeUsernameValidator()])
    role = forms.ChoiceField(choices=ROLES)

    def clean_username(self) -> str:
        """Refuse a name that is taken, in any case."""
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError("That name is taken.")
        return name
