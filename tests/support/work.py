"""Runs queued work in the process of the test."""

from django.db.models import Q

from hud.core.models import Work
from hud.site import worker


def drain():
    """Do all the work that is due. A bug in a handler fails the test, in place of being retried."""
    while worker.run_next_work():
        pass
    bugs = Work.objects.filter(Q(error__regex=r"^\w+(Error|Exception|Exist|Returned): ")).values_list("kind", "error")
    assert not bugs
