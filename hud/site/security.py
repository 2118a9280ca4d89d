"""The settings that tell browsers what to trust."""

from typing import Any
from urllib.parse import urlsplit

SELF = "'self'"
NONE = "'none'"


def content_security_policy(github_web_url: str) -> dict[str, Any]:
    """Return django-csp's setting: everything comes from this site, and forms may also go to GitHub."""
    directives = {
        "default-src": [SELF],
        "script-src": [SELF],
        # Plotly writes style elements, and bars take their widths from style attributes.
        "style-src": [SELF, "'unsafe-inline'"],
        "img-src": [SELF, "data:", "blob:"],
        # The App's manifest is posted to GitHub, and signing in is redirected there.
        "form-action": [SELF, origin(github_web_url)],
        "frame-ancestors": [SELF],
        "base-uri": [NONE],
        "object-src": [NONE],
    }
    return {"DIRECTIVES": directives}


def origin(url: str) -> str:
    """Return a URL's scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
