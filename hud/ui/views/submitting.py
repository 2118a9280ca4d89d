"""Makes a form take effect once, although a double click or a reload sends it again."""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.contrib import messages
from django.http import HttpRequest

from hud.core.services.throttle import Throttle, ThrottledError

SUBMISSIONS = Throttle("submissions of one form", 1, timedelta(days=30))
ALREADY_SENT = "This form had already been sent, so nothing was done a second time."
Result = TypeVar("Result")


def submit_once(request: HttpRequest, action: Callable[[], Result]) -> Result | None:
    """Run a posted form's action and return its result. For a repeat, leave a message and return None.

    Django masks the CSRF token anew for each page, so only a repeat has the same token and the same fields.
    """
    if "csrfmiddlewaretoken" not in request.POST:
        return action()
    submission = f"{request.user.pk} {request.path} {request.POST.urlencode()}"
    try:
        SUBMISSIONS.spend(submission)
    except ThrottledError:
        messages.info(request, ALREADY_SENT)
        return None
    try:
        return action()
    except Exception:
        SUBMISSIONS.refund(submission)
        raise
