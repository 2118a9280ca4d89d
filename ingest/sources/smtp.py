"""Sends one message to a mail server."""

import smtplib
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from ingest.sources.delivery import DeferredError, RefusedError, UnconfirmedError

TIMEOUT_SECONDS = 20
ACCEPTANCE_SECONDS = 120
"""Servers scan a message before they accept it, and giving up then leaves the outcome unknown."""
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
AUTH_REQUIRED_CODE = 530


class Security(StrEnum):
    """How the connection to the mail server is encrypted."""

    NONE = "none"
    STARTTLS = "starttls"
    TLS = "tls"


@dataclass(frozen=True)
class MailServer:
    """Where an SMTP server is, and how to sign in to it."""

    host: str
    port: int
    security: Security = Security.NONE
    user: str = ""
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def send_mail(server: MailServer, sender: str, recipient: str, message: bytes, commit: Callable[[], bool]) -> None:
    """Send a message to one recipient, or raise a DeliveryError.

    `commit` is called at the last point where stopping leaves nothing sent. If it returns False, nothing is sent.
    """
    client = None
    try:
        client = _connect(server, sender.rpartition("@")[2])
        _prepare(client, server, sender, recipient)
    except smtplib.SMTPResponseException as error:
        # A wrong password or sender is the operator's to fix, and the message should outlast that.
        raise DeferredError(_error_message(server, error.smtp_code, error.smtp_error)) from error
    except OSError as error:
        raise DeferredError(f"the mail server {server} cannot be used ({error.strerror or error})") from error
    else:
        if commit():
            _transmit(client, server, message)
    finally:
        if client:
            with suppress(OSError):
                # Its answer is not awaited, since the caller has yet to record what happened.
                client.putcmd("quit")
            client.close()


def _connect(server: MailServer, local_hostname: str) -> smtplib.SMTP:
    if server.security == Security.TLS:
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(server.host, server.port, local_hostname, timeout=TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(server.host, server.port, local_hostname, TIMEOUT_SECONDS)


def _prepare(client: smtplib.SMTP, server: MailServer, sender: str, recipient: str) -> None:
    """Do everything that precedes the message: greet, encrypt, sign in, and name the sender and the recipient."""
    client.ehlo_or_helo_if_needed()
    # A password never leaves this machine in the clear.
    guards_password = server.security == Security.NONE and server.password and server.host not in LOCAL_HOSTS
    if server.security == Security.STARTTLS or guards_password:
        client.starttls(context=ssl.create_default_context())
        client.ehlo_or_helo_if_needed()
    if server.user:
        client.login(server.user, server.password)
    code, words = client.mail(sender)
    if code != 250:
        raise smtplib.SMTPResponseException(code, words)
    _check(server, *client.rcpt(recipient))


def _transmit(client: smtplib.SMTP, server: MailServer, message: bytes) -> None:
    """Send the message itself, and wait for the server to accept it."""
    try:
        if client.sock:
            client.sock.settimeout(ACCEPTANCE_SECONDS)
        code, words = client.data(message)
    except smtplib.SMTPResponseException as error:
        _check(server, error.smtp_code, error.smtp_error)
        raise DeferredError(_error_message(server, error.smtp_code, error.smtp_error)) from error
    except OSError as error:
        raise UnconfirmedError(f"the mail server {server} did not answer after it got the message") from error
    _check(server, code, words)


def _check(server: MailServer, code: int, words: bytes | str) -> None:
    """Raise RefusedError for a permanent SMTP error, and DeferredError for any other code but success."""
    if 200 <= code < 300:
        return
    if code >= 500 and code != AUTH_REQUIRED_CODE:
        raise RefusedError(_error_message(server, code, words))
    raise DeferredError(_error_message(server, code, words))


def _error_message(server: MailServer, code: int, words: bytes | str) -> str:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    return f"the mail server {server} answered {code} {' '.join(text.split())[:300]}"
