"""Guards a view by a right."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from hud.accounts.queries import Visitor
from hud.accounts.services.permissions import confirm_access
from hud.core.models import Repository

View = Callable[..., HttpResponseBase]


def requires(right: Callable[[Visitor], bool] | Callable[[Visitor, Repository], bool]) -> Callable[[View], View]:
    """Return a decorator that sends visitors to sign in, and refuses users who lack the right.

    Under `repository_page`, the right is checked for that repository.
    """

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, *arguments: Any, **named: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
            if not right(request.user, *arguments):
                # A right from GitHub may only have expired.
                if arguments and isinstance(request.user, User):
                    confirm_access(request.user, arguments[0])
                if not right(request.user, *arguments):
                    raise PermissionDenied
            return view(request, *arguments, **named)

        return guarded

    return decorate
