"""Small files that would take far more memory or time than a machine has."""

import gzip
import struct
import zlib
from itertools import count, islice

from hud.simulator.formats import zip_archive
from ingest.limits import MB

START = b"<testsuite>"


def _zip(head, block, times, *, whole=True):
    """One member: `head`, then `block` many times. A full flush makes the packed block repeatable."""
    packer = zlib.compressobj(9, wbits=-zlib.MAX_WBITS)
    first, repeated = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (head, block))
    packed = first + repeated * times + packer.flush()
    name = b"report.xml"
    member = struct.pack("<4sHHH8xIIHH", b"PK\3\4", 45, 0, 8, len(packed), 0, len(name), 0) + name + packed
    if not whole:
        return member
    size = struct.pack("<HHQ", 1, 8, len(head) + len(block) * times)
    entry = struct.pack("<4sHHHH8xIIHH14x", b"PK\1\2", 45, 45, 0, 8, len(packed), 2**32 - 1, len(name), len(size))
    return member + entry + name + size + _end(1, len(entry + name + size), len(member))


def _end(members, size, start):
    return struct.pack("<4s4xHHII2x", b"PK\5\6", members, members, size, start)


def _numbered(pattern, total, head=START):
    numbers = count()
    packed = [gzip.compress(head)]
    for _ in range(total // 100_000):
        packed.append(gzip.compress(b"".join(pattern % number for number in islice(numbers, 100_000)), 1))
    return b"".join(packed)


def zip_of_eleven_gigabytes():
    return _zip(START, b" " * MB, 11 * 1024)


def zip_of_nine_gigabytes():
    return _zip(START, b" " * MB, 9 * 1024)


def zip_that_hides_its_size():
    return _zip(START, b" " * MB, 4 * 1024, whole=False)


def zip_that_hides_its_members():
    member = struct.pack("<4s22xH2x", b"PK\3\4", 1) + b"a"
    entry = struct.pack("<4s24xH16x", b"PK\1\2", 1) + b"a"
    return member + entry * 3_000_000 + _end(1, len(entry) * 3_000_000, len(member))


def entity_bomb():
    entities = b"".join(b'<!ENTITY e%d "%s">' % (level + 1, b"&e%d;" % level * 10) for level in range(12))
    return b'<!DOCTYPE testsuite [<!ENTITY e0 "x">' + entities + b']><testsuite><testcase name="&e12;"/></testsuite>'


def deep_xml():
    return START + b"<a>" * 5_000_000


def deep_zips():
    content = START
    for _ in range(50):
        content = zip_archive({"a.zip": content})
    return content


def endless_tag():
    return _zip(START + b'<testcase name="', b"x" * MB, 2048, whole=False)


def millions_of_tests():
    return _numbered(b'<testcase name="%d" time="1"/>', 10_000_000)


def millions_of_test_files():
    return _numbered(b'<testcase file="%d.py" name="a"><error/></testcase>', 3_000_000)


def millions_of_elements():
    return gzip.compress(START) + gzip.compress(b"<a/>" * MB) * 200


def millions_of_class_names():
    """All give one id."""
    return _numbered(b'<testcase file="x.py" classname="a%d.x" name="a"/>', 3_000_000)


def millions_of_tag_names():
    return _numbered(b"<a%d/>", 10_000_000)


def millions_of_declarations():
    return _numbered(b"<!ATTLIST a%d b CDATA 'c'>", 10_000_000, b"<!DOCTYPE testsuite [")


def millions_of_samples():
    gpus = b",".join([b'{"util_percent": {"avg": 1.5, "max": 2.5}}'] * 16)
    record = b'{"level": "record", "timestamp": 1772409600, "data": {"cpu": {"avg": 1}, "gpu_usage": [%s]}}\n' % gpus
    return gzip.compress(record * 1000) * 1000


def millions_of_lines():
    return gzip.compress(b'{"level": "metadata"}\n') + gzip.compress(b"\n" * MB) * 1000


def packed_log_of_three_gigabytes():
    return gzip.compress(b"x" * (16 * MB)) * 192
