"""The WSGI application, with every view and template loaded."""

import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.template.loader import get_template
from django.urls import get_resolver

from hud.core.services.garbage_collection import collect_between_requests, spare_loaded_objects

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hud.site.settings")
application = get_wsgi_application()

# With every view and template loaded before the server forks, no first request waits for them.
get_resolver().check()
_templates = settings.ASSET_DIR / "templates"
for _path in _templates.rglob("*.html"):
    get_template(_path.relative_to(_templates).as_posix())
spare_loaded_objects()
collect_between_requests()
