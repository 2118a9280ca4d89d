"""Categories, version guards and issue links."""

import pytest

from hud.parity.analysis.stale import is_guard_met, linked_issues
from hud.parity.analysis.tally import Categories
from ingest.errors import UnreadableError
from ingest.parsers.conventions import load_conventions


@pytest.mark.parametrize(
    ("reason", "too_old", "new_enough"),
    [
        ("hipSOLVER xgeev requires ROCm >= 7.14", "7.2.0", "7.14.0"),
        ("needs ROCm 6.4.2 or later", "6.4", "7.0.0-rc1"),
        ("Only supported on ROCm > 7.1", "7.1.9", "7.2"),
        ("ROCm 7.0+ is required", "6.4.1", "7.0.0"),
        ("hangs on ROCm < 7.2", "7.1.0", "7.2.0"),
        ("broken on ROCm <= 7.2", "7.2.1", "7.3.0"),
    ],
)
def test_a_version_guard_is_met_from_its_version_on(reason, too_old, new_enough):
    assert [is_guard_met(reason, rocm, load_conventions().parity) for rocm in (too_old, new_enough)] == [False, True]


@pytest.mark.parametrize(
    "reason",
    [
        "Skipped on ROCm (regression in ROCm 6.4)",
        "CUDA 12.4 or greater is required",
        "fails on ROCm >= 6.4",
        "only fails on ROCm 6.4",
        "requires ROCm 6.2 or older",
        "requires ROCm < 6.4",
    ],
)
def test_other_mentions_of_a_version_are_no_guards(reason):
    assert not is_guard_met(reason, "13.0", load_conventions().parity)


def test_only_issues_on_the_repositorys_host_are_followed():
    reason = "skipIfRocm: https://github.com/ROCm/hipBLASLt/issues/12, https://example.com/a/b/issues/3"
    assert list(linked_issues(reason, "github.com")) == [("rocm/hipblaslt", 12)]


@pytest.mark.parametrize(
    ("test", "reason", "category"),
    [
        ("test_nn.py::T::a", "needs an FP8 kernel", "FP8"),
        ("inductor/test_x.py::T::a", "skipIfRocm: later", "PT2.0 - Inductor"),
        ("test_nn.py::T::a", "skipIfRocm: later", "Misc"),
        ("test_nn.py::T::a", "who knows", ""),
    ],
)
def test_a_reason_outranks_a_file_which_outranks_a_generic_reason(test, reason, category):
    assert Categories(load_conventions().skip_categories).of(test, reason) == category


def test_an_operators_entries_come_first_and_a_mistake_is_named(tmp_path):
    (tmp_path / "a.toml").write_text(
        '[parity]\nbaselines = ["mi300"]\n[[skip_categories]]\nname = "Ours"\nreason = "fp8"'
    )
    ours = load_conventions(tmp_path / "a.toml")
    assert (ours.parity.baselines[:2], Categories(ours.skip_categories).of("t", "FP8")) == (("mi300", "cuda"), "Ours")
    (tmp_path / "b.toml").write_text('[[skip_categories]]\nname = "Ours"')
    with pytest.raises(UnreadableError, match="skip_categories entry 1 needs a pattern"):
        load_conventions(tmp_path / "b.toml")
