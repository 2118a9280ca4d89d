"""The dotted names of earlier releases still resolve, with a warning that names the new place."""

import re
import subprocess
import sys
import tomllib
import warnings
from contextlib import nullcontext
from importlib import import_module
from pkgutil import resolve_name

import pytest

from ingest.old_names import TABLE, OldNameFinder, OldNameWarning
from ingest.parsers import retired
from ingest.parsers.logs.hits import confirm_hits
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import builtin_rules

MODULES, NAMES, ATTRIBUTES = (tomllib.loads(TABLE.read_text())[key] for key in ("modules", "names", "attributes"))
SHAPES = """
MAX_SIDES = 8

class Square:
    def __init__(self):
        self.width = 2

    def area(self):
        return self.width**2
"""


def import_quietly(module):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OldNameWarning)
        return import_module(module)


def warns_of(new):
    return pytest.warns(OldNameWarning, match=f"is now .*{re.escape(new)}$")


@pytest.fixture(autouse=True)
def forget_old_modules():
    """A module warns only when it is first imported, and another test's use of an old name must fail."""
    yield
    for old in MODULES:
        if sys.modules.pop(old, None):
            package, _, name = old.rpartition(".")
            vars(sys.modules.get(package, sys)).pop(name, None)


def test_every_moved_module_resolves_and_warns():
    for old, new in MODULES.items():
        with warns_of(new):
            assert import_module(old) is import_module(new)


def test_every_moved_or_renamed_name_resolves_and_warns():
    for old, new in NAMES.items():
        module_name, name = old.split(":")
        module = import_quietly(module_name)
        expected = resolve_name(new)
        # A module may still import a name that moved out of it. Then only importing the module warns.
        with nullcontext() if name in vars(module) else warns_of(new):
            assert getattr(module, name) is expected, old


def test_every_renamed_attribute_leads_to_its_new_name():
    for old, new in ATTRIBUTES.items():
        if ":" in new:
            continue
        old_class, _, name = old.rpartition(".")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", OldNameWarning)
            owner = resolve_name(old_class)
        if hasattr(owner, new):
            with warns_of(new):
                assert getattr(owner, name) == getattr(owner, new), old
        else:
            # Only instances have it.
            instance = object.__new__(owner)
            object.__setattr__(instance, new, "value")
            with warns_of(new):
                assert getattr(instance, name) == "value", old


def test_a_moved_module_is_still_an_attribute_of_its_package():
    with warns_of("hud.core.models.work"):
        assert import_module("hud.models").work is import_module("hud.core.models.work")


def test_an_old_name_is_an_error_in_the_projects_own_tests():
    with pytest.raises(OldNameWarning):
        import_module("hud.services.sealing")


@pytest.fixture
def renamed_package(tmp_path, monkeypatch):
    (tmp_path / "drawing").mkdir()
    (tmp_path / "drawing" / "__init__.py").touch()
    (tmp_path / "drawing" / "shapes.py").write_text(SHAPES)
    (tmp_path / "drawing" / "colors.py").write_text("MAX_COLORS = 16")
    finder = OldNameFinder(
        modules={"drawing.gone.forms": "drawing.shapes"},
        names={
            "drawing.gone.forms:Box": "drawing.shapes:Square",
            "drawing.colors:MOST_COLORS": "drawing.colors:MAX_COLORS",
        },
        attributes={"drawing.gone.forms:Box.room": "area", "drawing.gone.forms:Box.across": "width"},
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [finder, *sys.meta_path])
    yield
    for name in [name for name in sys.modules if name.split(".")[0] == "drawing"]:
        del sys.modules[name]


def test_a_name_that_was_renamed_in_place_warns_at_its_caller(renamed_package):
    with warns_of("drawing.colors:MAX_COLORS") as caught:
        from drawing.colors import MOST_COLORS
    assert MOST_COLORS == 16
    assert {warning.filename for warning in caught} == {__file__}
    with pytest.raises(ImportError):
        from drawing.colors import FEWEST_COLORS  # noqa: F401


def test_a_renamed_class_of_a_moved_module_keeps_its_old_attributes(renamed_package):
    with pytest.warns(OldNameWarning) as caught:
        from drawing.gone.forms import Box
    assert {warning.filename for warning in caught} == {__file__}
    square = Box()
    with warns_of("Square.width"):
        square.across = 3
    with warns_of("Square.area"):
        assert square.room() == 9


def test_importing_ingest_alone_installs_the_hook_without_django():
    code = "import sys, ingest; print(type(sys.meta_path[0]).__name__, {'django', 'hud'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "OldNameFinder set()"


def test_the_log_readers_retired_functions_still_work():
    text = b"a.py::test_a \n[ RUN      ] A.B\na.cc:1: Failure\nodd\nnot ok 1 - splits\n"
    block = Block(text, 0, len(text), 1)
    last_line = block.place(text.index(b"not ok"))
    rules = builtin_rules()

    place, error = retired.failed_check(last_line, "A::B")
    [failure] = retired.list_failures(confirm_hits([last_line], rules), rules)

    assert (place.number, error, failure.test, retired.running_test(block, 0)) == (3, "odd", "splits", "a.py::test_a")
