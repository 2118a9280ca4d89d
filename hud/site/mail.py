"""The mail server and the sender. No message quotes `EMAIL_URL`, which can hold a password."""

from email.utils import parseaddr
from urllib.parse import parse_qsl, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from hud.site import environment as env
from ingest.sources.smtp import MailServer, Security

SCHEMES = {
    "smtp": Security.NONE,
    "smtp+tls": Security.STARTTLS,
    "smtp+starttls": Security.STARTTLS,
    "smtps": Security.TLS,
    "smtp+ssl": Security.TLS,
}
OPTIONS = {"tls": Security.STARTTLS, "ssl": Security.TLS}
PORTS = {Security.NONE: 25, Security.STARTTLS: 587, Security.TLS: 465}
EXAMPLE = "smtp+tls://USER:PASSWORD@HOST:587, with any / ? # or % in the password percent-encoded"


def mail_server() -> MailServer | None:
    """Read the mail server from EMAIL_URL, or return None if that is not set."""
    url = env.url("EMAIL_URL", SCHEMES, EXAMPLE)
    if not url:
        return None
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query.lower(), keep_blank_values=True))
    if not parts.hostname or parts.path.strip("/") or parts.fragment or options.keys() - OPTIONS.keys():
        raise ImproperlyConfigured(f"EMAIL_URL is not a valid address. Write it like {EXAMPLE}.")
    asked = (OPTIONS[name] for name, value in options.items() if value not in ("0", "false", "no", "off"))
    security = next(asked, SCHEMES[parts.scheme])
    # Other Django projects write STARTTLS as smtps, and the port tells which is meant.
    if parts.scheme == "smtps" and parts.port in (25, 587):
        security = Security.STARTTLS
    elif parts.scheme == "smtp" and parts.port == PORTS[Security.TLS]:
        security = Security.TLS
    user = unquote(parts.username or "")
    password = unquote(parts.password or "")
    if bool(user) != bool(password) or not (user + password).isascii():
        raise ImproperlyConfigured("EMAIL_URL needs both a user and a password, in ASCII, or neither.")
    return MailServer(parts.hostname, parts.port or PORTS[security], security, user, password)


def sender(server: MailServer | None) -> str:
    """Read the From header from HUD_EMAIL_FROM, by default the server's user or `gpu-hud@` the site's host."""
    host = urlsplit(env.text("HUD_BASE_URL")).hostname or ""
    if server and "@" in server.user:
        default_email = server.user
    elif host.isascii() and "." in host and host[-1].isalpha():
        default_email = f"gpu-hud@{host}"
    else:
        default_email = "gpu-hud@localhost"
    value = env.text("HUD_EMAIL_FROM", f"GPU HUD <{default_email}>")
    _, email = parseaddr(value)
    local, _, domain = email.partition("@")
    if not (local and domain and (local + domain).isascii() and value.isprintable()):
        raise ImproperlyConfigured(f"HUD_EMAIL_FROM is {value!r}. Write it like 'GPU HUD <hud@example.com>'.")
    return value
