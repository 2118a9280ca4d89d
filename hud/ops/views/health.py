from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from hud.core.models import Repository


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Repository.objects.exists()
    except DatabaseError:
        return HttpResponse("The database cannot be reached.\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")
