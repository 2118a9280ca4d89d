"""Short keys for values that are too long to index, or must not be stored."""

import hashlib


def digest_of(*parts: object) -> str:
    """Return a hash of the parts' texts, as 32 hex digits."""
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=16).hexdigest()
