"""What views of every feature may need."""

from django.conf import settings
from django.http import HttpRequest


def base_url(request: HttpRequest) -> str:
    return str(settings.HUD_BASE_URL) or request.build_absolute_uri("/").rstrip("/")
