"""The WSGI application, with every view loaded."""

import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from hud.core.services.garbage_collection import spare_loaded_objects

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hud.site.settings")
application = get_wsgi_application()

# With every view loaded before the server forks, no first request waits for imports.
get_resolver().check()
spare_loaded_objects()
