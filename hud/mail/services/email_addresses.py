"""Email addresses, as people type and paste them."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

MAX_EMAIL_LENGTH = 254
WITH_NAME = re.compile(r'(?:"[^"\r\n]*"|[^<>@,;\r\n]*) *<([^<>]*)>')


def normalize_email(text: str) -> str:
    """Return an email address in lower case and ASCII, so that one mailbox has one spelling, or raise ValueError.

    `Name <name@example.com>` is accepted too.
    """
    named = WITH_NAME.fullmatch(text.strip())
    local, _, domain = (named[1] if named else text).strip().lower().removeprefix("mailto:").rpartition("@")
    try:
        email = f"{local}@{domain.encode('idna').decode()}"
        validate_email(email)
        # A header would decode `=?` as an encoded word.
        valid = len(email) <= MAX_EMAIL_LENGTH and email.isascii() and not re.search(r'["\[\s]|=\?', email)
    except (UnicodeError, ValidationError):
        valid = False
    if not valid:
        raise ValueError(f"{text[:80]!r} is not an email address. Give one, like name@example.com.")
    return email
