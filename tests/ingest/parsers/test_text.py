import gzip
import io

import pytest

from ingest.limits import MB
from ingest.parsers.text import utf8_chunks

TEXT = "FAILED test_café 😀\r\n" * 100


def as_utf8(content):
    return b"".join(utf8_chunks(io.BytesIO(content), "log", MB, chunk_bytes=7))


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_reads_the_same_however_it_was_saved(codec, pack):
    assert as_utf8(pack(TEXT.encode(codec))) == TEXT.encode()


def test_a_stray_byte_costs_nothing_around_it():
    assert as_utf8(b"before \xff after") == b"before \xff after"
