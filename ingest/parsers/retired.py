"""Constants that version 0.1.0 offered and nothing here uses. `ingest/old_names.toml` keeps them importable."""

import codecs
import re

VARIANT_FOLDER = re.compile(r"(?:^|/)(dist-[^/]+)/")
MAX_CACHED_CLASSES = 10_000
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
DECLARATION = re.compile(rb"<\?xml\s[^>]*>")
DECLARED_ENCODING = re.compile(rb"""encoding\s*=\s*["']([\w.-]+)""")
STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
