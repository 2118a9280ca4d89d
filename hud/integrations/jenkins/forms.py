"""The form for a repository's Jenkins server."""

from typing import Any
from urllib.parse import unquote, urlsplit

from django import forms

from hud.integrations.jenkins.models import JenkinsServer
from hud.ui.forms import LinesField


class JenkinsForm(forms.Form):
    """A Jenkins server's URL, credentials and jobs. `server` is the stored one, if any."""

    url = forms.CharField(label="URL", max_length=500, help_text="The server, like https://jenkins.example.com.")
    user = forms.CharField(required=False, max_length=200, help_text="Leave empty for anonymous access.")
    token = forms.CharField(
        label="API token",
        required=False,
        max_length=500,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="Stored encrypted, and sent only to the URL above.",
    )
    jobs = LinesField(
        help_text="One per line, by full name (team/tests) or URL. "
        "A folder or a multibranch project includes all its jobs."
    )

    def __init__(self, server: JenkinsServer | None, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.server = server
        if server and server.sealed_token:
            self.fields["token"].widget.attrs["placeholder"] = "Leave empty to keep the stored token"

    def clean_url(self) -> str:
        """Return the server's root URL, also from the URL of a page on it."""
        typed = str(self.cleaned_data["url"])
        try:
            parts = urlsplit(typed if "://" in typed else f"https://{typed}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(typed.split()) == 1
        except ValueError:
            valid = False
        if not valid:
            raise forms.ValidationError("This is not an http or https URL.")
        if "@" in parts.netloc:
            raise forms.ValidationError("Put the user and the token in their own fields.")
        # People paste the URL of a job.
        root = f"{parts.path}/".partition("/job/")[0].partition("/view/")[0].partition("/blue/")[0]
        return f"{parts.scheme}://{parts.netloc.lower()}{root.rstrip('/')}"

    def clean_jobs(self) -> list[str]:
        """Return the jobs' full names, without repeats."""
        jobs = list(dict.fromkeys(map(_full_name, self.cleaned_data["jobs"])))
        if not jobs or any(part in ("", ".", "..") for job in jobs for part in job.split("/")):
            raise forms.ValidationError("Give each job's full name, like team/tests, or its URL.")
        return jobs

    def clean(self) -> None:
        """Require the user and the token together. A token of None keeps the stored one, for the same URL only."""
        data = self.cleaned_data
        server = self.server
        if self.errors:
            return
        if data["token"] and not data["user"]:
            self.add_error("user", "A Jenkins token needs a user name.")
        elif data["user"] and not data["token"]:
            if server and server.sealed_token and server.url == data["url"]:
                data["token"] = None
            else:
                self.add_error("token", "Enter the token. A stored one is never sent to another URL.")


def _full_name(typed: str) -> str:
    """Return a job's full name, like `team/tests`, from its URL, its breadcrumbs or its name."""
    if "://" in typed or typed.startswith(("job/", "/job/")):
        pieces = f"/{typed.partition('?')[0]}".split("/job/")[1:]
        return "/".join(unquote(piece.partition("/")[0]) for piece in pieces)
    return "/".join(part.strip() for part in typed.replace("»", "/").strip("/").split("/"))
