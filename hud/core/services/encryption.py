"""Encrypts the secrets that the database holds, so that a dump or a backup does not give them away."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from ingest.sources.errors import UnavailableError


class WrongKeyError(UnavailableError):
    """A secret cannot be decrypted, since the secret key has changed."""

    def __init__(self) -> None:
        super().__init__(
            "the GitHub App's secrets were stored under another secret key. "
            "Give every process the same HUD_SECRET_KEY as then, or set the App up again."
        )


def encrypt(secret: str) -> str:
    """Encrypt a secret with the site's secret key."""
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(sealed: str) -> str:
    """Return the secret that `encrypt` was given, or raise WrongKeyError."""
    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        raise WrongKeyError from None


def key_fingerprint() -> str:
    """Return a value that is equal for equal secret keys, without giving the key away."""
    return salted_hmac("hud.key-mark", "", algorithm="sha256").hexdigest()[:16]


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("hud.sealing", "", algorithm="sha256").digest()))
