"""The product's settings, cut off from the developer's own database, broker, token and data folder."""

import atexit
import os
import shutil
import tempfile

from tests.support.servers import free_port, postgres_url

for name in [name for name in os.environ if name.startswith(("HUD_", "GITHUB_", "GH_", "EMAIL_URL", "REDIS_URL"))]:
    del os.environ[name]
os.environ.pop("DATABASE_URL", None)
# Each `hud` that a test starts would compile the whole project anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# boto3 must find no credentials but a test's own, and must not look for any on the network.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
os.environ |= {"AWS_SHARED_CREDENTIALS_FILE": os.devnull}
os.environ |= {"HUD_DATA_DIR": tempfile.mkdtemp(prefix="hud-tests-"), "no_proxy": "127.0.0.1,localhost"}
# The local GitHub needs no second between writes, here or in the servers that tests start.
os.environ["HUD_GITHUB_WRITES_PER_MINUTE"] = "1000000"
atexit.register(shutil.rmtree, os.environ["HUD_DATA_DIR"], ignore_errors=True)
if os.environ.get("TEST_DATABASE") == "postgres":
    # conftest.py starts the server when the first test needs it.
    os.environ["DATABASE_URL"] = postgres_url(free_port())

from hud.site.settings import *  # noqa: E402, F403

os.environ.pop("DATABASE_URL", None)
SECRET_KEY = "for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
HUD_MIN_FREE_BYTES = 0
WHITENOISE_AUTOREFRESH = True
