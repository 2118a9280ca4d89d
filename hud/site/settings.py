"""Django's settings, which all come from the environment. docs/configuration.md lists them.

Importing this writes nothing.
"""

from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import django.utils.functional
import platformdirs

from hud.features import tag_modules
from hud.site import environment as env
from hud.site.logs import LEVELS, logging_config
from hud.site.mail import mail_server, sender
from hud.site.secret_key import load_or_create_key
from hud.site.security import content_security_policy, origin
from ingest.limits import GB
from ingest.sources.github_hosts import web_url_of

PACKAGE_DIR = Path(__file__).resolve().parents[1]
# A wheel holds templates and static files inside the package; a checkout holds them beside it.
ASSET_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
WEB = ("http", "https")

HUD_DATA_DIR = Path(env.text("HUD_DATA_DIR", platformdirs.user_data_dir("gpu-hud"))).expanduser().absolute()
HUD_BASE_URL = env.url("HUD_BASE_URL", WEB, "https://hud.example.com")
HUD_REQUIRE_LOGIN = env.flag("HUD_REQUIRE_LOGIN")
HUD_SIMULATED = env.flag("HUD_SIMULATED")
HUD_WEEK_START = env.weekday("HUD_WEEK_START")
HUD_WORKERS = env.count("HUD_WORKERS", 2, least=1)
HUD_WORK_TIMEOUT_SECONDS = env.count("HUD_WORK_TIMEOUT_SECONDS", 0)
HUD_LIMITS = env.limits()
HUD_MIN_FREE_BYTES = env.size("HUD_MIN_FREE_BYTES", 2 * GB)
HUD_STORAGE_URL = env.url("HUD_STORAGE_URL", ("s3",), "s3://BUCKET/PREFIX")
HUD_KEEP_LOGS_DAYS = env.days("HUD_KEEP_LOGS_DAYS", 30)
HUD_KEEP_RESULTS_DAYS = env.days("HUD_KEEP_RESULTS_DAYS", 90)
HUD_METRICS_TOKEN = env.text("HUD_METRICS_TOKEN")
HUD_ALIVE_FILE = env.text("HUD_ALIVE_FILE")
HUD_GITHUB_RESERVE = env.count("HUD_GITHUB_RESERVE", 1000)
HUD_GITHUB_WRITES_PER_MINUTE = env.count("HUD_GITHUB_WRITES_PER_MINUTE", 60, least=1)
HUD_GITHUB_CREATIONS_PER_HOUR = env.count("HUD_GITHUB_CREATIONS_PER_HOUR", 500, least=1)
HUD_CONVENTIONS = env.conventions_file()
HUD_MAIL_SERVER = mail_server()
HUD_EMAIL_FROM = sender(HUD_MAIL_SERVER)
GITHUB_API_URL = env.url("GITHUB_API_URL", WEB, "https://HOST/api/v3", "https://api.github.com")
GITHUB_WEB_URL = env.url("GITHUB_WEB_URL", WEB, "https://HOST", web_url_of(GITHUB_API_URL))
GITHUB_TOKEN = env.text("GITHUB_TOKEN") or env.text("GH_TOKEN")
GITHUB_WEBHOOK_SECRET = env.text("GITHUB_WEBHOOK_SECRET")
HUD_BOT_ACCOUNTS = env.words("HUD_BOT_ACCOUNTS") or ["rocm-mici"]
REDIS_URL = env.url("REDIS_URL", ("redis", "rediss"), "redis://HOST:6379/0")

DEBUG = env.flag("HUD_DEBUG")
SECRET_KEY = env.text("HUD_SECRET_KEY") or django.utils.functional.lazy(load_or_create_key, str)(HUD_DATA_DIR)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.words("HUD_ALLOWED_HOSTS")]
if HUD_BASE_URL:
    ALLOWED_HOSTS.append(urlsplit(HUD_BASE_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [origin(HUD_BASE_URL)]
CONTENT_SECURITY_POLICY = content_security_policy(GITHUB_WEB_URL)
# The web server speaks plain HTTP, so an https URL means that a proxy stands in front.
_https = urlsplit(HUD_BASE_URL).scheme == "https"
HUD_PROXIES = env.count("HUD_PROXIES", int(_https))
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
if _https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # Browsers' preload lists ask for a year, so the default commits nobody to them.
    SECURE_HSTS_SECONDS = env.count("HUD_HSTS_SECONDS", 30 * 24 * 3600)
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "hud",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth.account",
    "allauth.socialaccount",
]
MIDDLEWARE = [
    "hud.accounts.middleware.SchemeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "hud.ops.middleware.RequestLogMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "hud.accounts.middleware.GuardMiddleware",
    "hud.accounts.middleware.RightsMiddleware",
    "hud.ui.middleware.FormUrlMiddleware",
]
ROOT_URLCONF = "hud.site.urls"
TAG_MODULES = tag_modules()
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSET_DIR / "templates"],
        "OPTIONS": {
            "builtins": [
                *TAG_MODULES,
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.l10n",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {"default": env.database(HUD_DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MEDIA_ROOT = HUD_DATA_DIR / "files"
STORAGES = {
    "default": env.storage(HUD_STORAGE_URL),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
TIME_ZONE = "UTC"
USE_I18N = False

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
SOCIALACCOUNT_ADAPTER = "hud.accounts.views.github_sign_in.AccountAdapter"
SOCIALACCOUNT_QUERY_EMAIL = False
ACCOUNT_EMAIL_VERIFICATION = "none"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

# Found without importing plotly, which is slow to load and only supplies its script.
_plotly = find_spec("plotly")
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSET_DIR / "static", ("plotly", Path(str(_plotly and _plotly.origin)).parent / "package_data")]
WHITENOISE_USE_FINDERS = True

LOGGING = logging_config(
    env.choice("HUD_LOG_FORMAT", "plain", ("plain", "json")), env.choice("HUD_LOG_LEVEL", "warning", LEVELS)
)
