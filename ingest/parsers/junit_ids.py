"""Builds one test id from the many ways that reports spell a file, class and name."""

import hashlib
import re

from ingest.records.results import join_test_id, split_test_id

MAX_ID_BYTES = 2000
HASH_DIGITS = 16
TEST_MODULE = re.compile(r"test_.*|.*_tests?|tests")
DOTTED_PATH = re.compile(r"[\w-]+(\.[\w-]+)*")

# Each is known by the text around it, since a bare hex number may be a parameter that the author chose.
UNSTABLE_PARTS = (
    # Python's `<Foo object at 0x7f3a5c1d2e50>`, and a mock's `id='140230841'`.
    (re.compile(r" at 0x[0-9a-fA-F]{6,16}(?=[>,;:]| [a-z])"), ""),
    (re.compile(r" id='\d{7,20}'(?=>)"), ""),
    # Java's `Foo$$Lambda$12/0x0000000800c03000`, and the default `toString`: `Foo@1a2b3c` or `[B@1a2b3c`.
    (re.compile(r"\$\$Lambda(?:\$\d+)?/(?:0x[0-9a-f]+|\d+)(?:@[0-9a-f]{1,8}\b)?"), "$$Lambda"),
    (re.compile(r"((?<![\w$])[A-Z][\w$]*+;?)@[0-9a-f]{5,8}(?![\w-]|\.\w)"), r"\1"),
    # Ruby's `#<Foo:0x000055d0c0a81234>`, and Go's `(*Foo)(0xc000123456)`.
    (re.compile(r"(?<=\w):0x[0-9a-f]{8,16}(?=[> ])"), ""),
    (re.compile(r"\b0xc0[0-9a-f]{8}\b"), "0x"),
    # JUnit 5's `repetition 2 of 10`.
    (re.compile(r"\brepetition \d+ of \d+"), "repetition"),
)
UNSTABLE_HINT = re.compile(r"0x|@|id='|\$\$Lambda|repetition ")


def stable_name(name: str) -> str:
    """Remove the memory addresses and repeat counters that give a test another name in each run."""
    if not UNSTABLE_HINT.search(name):
        return name
    for pattern, replacement in UNSTABLE_PARTS:
        name = pattern.sub(replacement, name)
    return name


def id_start(classname: str, file: str, *, python: bool) -> str:
    """`file::Class`, or as much of it as is known. `python` says that a Python runner wrote the report."""
    classname = classname.strip().removeprefix("__main__.")
    file = file.strip().replace("\\", "/").removeprefix("./")
    if file.endswith(".py"):
        file, classname = _with_python_file(classname, file)
    elif not file:
        file, classname = _from_dotted(classname, python=python)
    return "::".join(part for part in (file.removeprefix("test/"), classname) if part)


def split_capped(start: str, name: str) -> tuple[str, str]:
    """The file and the rest of the id. An id that is too long is cut, and ends in a hash that keeps it distinct."""
    # Jest repeats a test's title as its class.
    test = join_test_id("" if " " in name and start == name.strip() else start, name)
    if len(encoded := test.encode()) > MAX_ID_BYTES:
        kept = encoded[: MAX_ID_BYTES - HASH_DIGITS - 1].decode(errors="ignore")
        test = f"{kept}~{hashlib.sha256(encoded).hexdigest()[:HASH_DIGITS]}"
    if "::" not in test:
        return "", test
    file, rest = split_test_id(test)
    return (file, rest) if file and rest else ("", re.sub(":+", ":", test))


def _with_python_file(classname: str, file: str) -> tuple[str, str]:
    modules = [part for part in file.removesuffix(".py").split("/") if part]
    parts = classname.split(".")
    if not modules:
        return _from_dotted(classname, python=True)
    if modules[-1] in parts:
        classes = parts[len(parts) - parts[::-1].index(modules[-1]) :]
        # A class may be named as its file is; a module in the class's place is not a class.
        return file, "::".join(classes) if classes or not _is_class(parts[-1]) else parts[-1]
    if len(parts) > 1:
        # For an inherited test `file` is where it was defined, while pytest's id says where it ran.
        derived = _from_dotted(classname, python=False)
        return derived if derived[0] else (file, classname)
    # PyTorch takes the last dotted part for the class and the rest for the file, which is wrong for
    # a test outside any class and for a nested class.
    outside_class = TEST_MODULE.fullmatch(classname) and not TEST_MODULE.fullmatch(modules[-1])
    nested = len(modules) > 1 and _is_class(modules[-1]) and modules[-2].startswith("test_")
    if outside_class or nested:
        return _from_dotted(".".join([*modules, classname]), python=True)
    return file, classname


def _from_dotted(classname: str, *, python: bool) -> tuple[str, str]:
    """Splits `package.module.Class`. A Java or C++ class is left whole."""
    if not DOTTED_PATH.fullmatch(classname):
        return "", classname
    parts = classname.split(".")
    modules = len(parts)
    while modules and _is_class(parts[modules - 1]):
        modules -= 1
    if modules == len(parts) > 1 and parts[-2].startswith("test_") and not TEST_MODULE.fullmatch(parts[-1]):
        modules -= 1
    if modules and (python or (parts[0] == "test" and modules > 1) or TEST_MODULE.fullmatch(parts[modules - 1])):
        return "/".join(parts[:modules]) + ".py", "::".join(parts[modules:])
    return "", classname


def _is_class(part: str) -> bool:
    return part.lstrip("_")[:1].isupper()
