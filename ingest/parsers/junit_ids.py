"""Builds one test id from the many ways that reports spell a file, class and name."""

import hashlib
import re
from collections.abc import Iterable
from itertools import takewhile

from ingest.records.results import join_test_id, split_test_id

MAX_ID_BYTES = 2000
HASH_DIGITS = 16
TEST_MODULE = re.compile(r"test_.*|.*_tests?|tests")
DOTTED_PATH = re.compile(r"[\w-]+(\.[\w-]+)*")
NATIVE_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|cu|hip|h|hh|hpp|cuh|inl|mm)")
CATCH2_CLASS = re.compile(r"[^:]+\.global")
UNCOLLECTED_MODULE = re.compile(r"([\w-]+\.)+test_\w+")
UNITTEST_FIXTURE = re.compile(r"(?P<name>(?:setUp|tearDown)(?:Class|Module)) \((?P<owner>.+)\)")

# Each is known by the text around it, since a bare hex number may be a parameter that the author chose.
UNSTABLE_PARTS = (
    # Python's `<Foo object at 0x7f3a5c1d2e50>`.
    (re.compile(r" at 0x[0-9a-fA-F]{7,16}(?=[>,;:\]})-]| [a-z])"), ""),
    # The end of such an address in a repr that was shortened: `<Foo object a...c1d2e50>`.
    (re.compile(r"\.\.\.[0-9a-f]{6,12}(?=>)"), "..."),
    # A mock's `id='140230841'`.
    (re.compile(r" id='\d{7,20}'(?=>)"), ""),
    # Java's `Foo$$Lambda$12/0x0000000800c03000`, and the default `toString`: `Foo@1a2b3c` or `[B@1a2b3c`.
    (re.compile(r"\$\$Lambda(?:\$\d+)?/(?:0x[0-9a-f]+|\d+)(?:@[0-9a-f]{1,8}\b)?"), "$$Lambda"),
    (re.compile(r"((?<![\w$])[A-Z][\w$]*+;?)@[0-9a-f]{5,8}(?![\w-]|\.\w)"), r"\1"),
    # Ruby's `#<Foo:0x000055d0c0a81234>`, and Go's `(*Foo)(0xc000123456)`.
    (re.compile(r"(#<[\w:]{1,200}):0x[0-9a-f]{8,16}(?=[> ])"), r"\1"),
    (re.compile(r"(?<=[({])0xc0[0-9a-f]{8}\b"), "0x"),
    # JUnit 5's `repetition 2 of 10`.
    (re.compile(r"\brepetition \d+ of \d+"), "repetition"),
    # Bazel's `scan_test_shard_2/4`, for a target that wrote no report of its own.
    (re.compile(r"_shard_\d+/\d+$"), ""),
    # Gradle's `method()`, which Surefire calls `method`.
    (re.compile(r"((?:^|::)\w++)\(\)$"), r"\1"),
)
# Every pattern above holds one of these characters and one of these texts, which are far quicker to look for.
UNSTABLE_CHARACTERS = " @$({#/"
UNSTABLE_HINTS = ("0x", "@", "id='", "$$Lambda", "repetition ", "_shard_", "()", "...")


def may_be_unstable(text: str) -> bool:
    """Say whether `stable_name` could change the text, which may be many names joined."""
    has_character = any(character in text for character in UNSTABLE_CHARACTERS)
    return "\n" in text or (has_character and any(hint in text for hint in UNSTABLE_HINTS))


def stable_name(name: str) -> str:
    """Remove the memory addresses and repeat counters that give a test another name in each run."""
    if "\n" in name:  # a generated class can have a whole array in its name
        name = " ".join(filter(None, map(str.strip, name.split("\n"))))
    if not may_be_unstable(name):
        return name
    for pattern, replacement in UNSTABLE_PARTS:
        name = pattern.sub(replacement, name)
    return name


def corrected_id(old_id: str) -> str:
    """Turn an id that version 0.1.0 stored from a report into today's, as far as the id alone allows."""
    start, name = split_test_id(old_id)
    fixture = UNITTEST_FIXTURE.fullmatch(name)
    if fixture:
        start = id_start(fixture["owner"], "", python=False)
        name = fixture["name"]
    elif old_id == "pytest.py::internal":
        start = "pytest"
    elif not start and UNCOLLECTED_MODULE.fullmatch(name):
        name = module_file(name)
    elif NATIVE_SOURCE.fullmatch(start) and "::" in name:
        start, name = split_test_id(name)
    elif CATCH2_CLASS.fullmatch(start):
        start = ""
        name = name.partition("/")[0] or name
    elif start in (name, "__main__") or (start == f"{name}.py" and not name.startswith("test")):
        start = ""
    elif not start.endswith(".py") and not DOTTED_PATH.fullmatch(start):
        # A Python class with parameters in its name was not split from its module.
        start = id_start(start, "", python=False)
    return join_test_id(*split_capped(stable_name(start), stable_name(name)))


def module_file(dotted: str) -> str:
    """Spell a Python module as its file is spelled in an id."""
    return f"{dotted.replace('.', '/')}.py".removeprefix("test/")


def catch2_test_cases(names: Iterable[str]) -> dict[str, str]:
    """Map each of Catch2's `test case/section/section` names to its test case.

    A test case's own name may hold slashes, so it is taken to be the start that all its sections share. A first part
    such as `Unit_Pin` is the whole name.
    """
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("/")[0], []).append(name)
    test_cases = {}
    for first_part, group in groups.items():
        if "_" in first_part and " " not in first_part:
            test_case = first_part
        else:
            levels = zip(*(name.split("/") for name in group), strict=False)
            shared = takewhile(lambda parts: len(set(parts)) == 1, levels)
            test_case = "/".join(parts[0] for parts in shared)
        test_cases.update({name: test_case or name for name in group})
    return test_cases


def id_start(classname: str, file: str, *, python: bool) -> str:
    """Build `file::Class`, or as much of it as is known. `python` says that a Python runner wrote the report."""
    classname = classname.strip().removeprefix("__main__.")
    file = file.strip().replace("\\", "/").removeprefix("./")
    # gtest's log names no source file, and neither do its older reports.
    if classname and NATIVE_SOURCE.fullmatch(file):
        return classname
    if classname == "__main__":
        classname = ""
    if file.endswith(".py"):
        file, classname = _with_python_file(classname, file)
    elif not file:
        file, classname = _from_dotted(classname, python=python)
    return "::".join(part for part in (file.removeprefix("test/"), classname) if part)


def split_capped(start: str, name: str) -> tuple[str, str]:
    """Join an id and split it into file and rest. One that is too long is cut, and ends in a hash of the whole."""
    # Jest repeats a test's title as its class.
    test = join_test_id("" if " " in name and start == name.strip() else start, name)
    encoded = test.encode()
    if len(encoded) > MAX_ID_BYTES:
        kept = encoded[: MAX_ID_BYTES - HASH_DIGITS - 1].decode(errors="ignore")
        test = f"{kept}~{hashlib.sha256(encoded).hexdigest()[:HASH_DIGITS]}"
    if "::" not in test:
        return "", test
    file, rest = split_test_id(test)
    return (file, rest) if file and rest else ("", re.sub(":+", ":", test))


def _with_python_file(classname: str, file: str) -> tuple[str, str]:
    modules = [part for part in file.removesuffix(".py").split("/") if part]
    parts = _dotted_parts(classname) or classname.split(".")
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
    """Split `package.module.Class` into file and class. A Java or C++ class is left whole."""
    parts = _dotted_parts(classname)
    if not parts:
        return "", classname
    modules = len(parts)
    while modules and _is_class(parts[modules - 1]):
        modules -= 1
    if modules == len(parts) > 1 and parts[-2].startswith("test_") and not TEST_MODULE.fullmatch(parts[-1]):
        modules -= 1
    if modules and (python or (parts[0] == "test" and modules > 1) or TEST_MODULE.fullmatch(parts[modules - 1])):
        return "/".join(parts[:modules]) + ".py", "::".join(parts[modules:])
    return "", classname


def _dotted_parts(classname: str) -> list[str]:
    """Split at dots, except in a generated class's parameters: `test_a.TestA_{x=0.5}`. Empty if it is no such path."""
    path = DOTTED_PATH.match(classname)
    if not path:
        return []
    *modules, last = path[0].split(".")
    parameters = classname[path.end() :]
    if parameters and not _is_class(last):
        return []
    return [*modules, last + parameters]


def _is_class(part: str) -> bool:
    return part.lstrip("_")[:1].isupper()
