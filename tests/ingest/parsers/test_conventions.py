import pytest

from ingest.errors import UnreadableError
from ingest.parsers.conventions import load_conventions
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.runners import place_job
from ingest.records.names import Placement

OPERATOR = """
[[families]]
name = "H100"

[[pools]]
pattern = '^linux\\.rocm\\.gpu\\.2$'
family = "mi300"
gpus = 8

[runners]
hosts = ['^(?P<host>rack\\d+)-slot\\d$']

[jobs]
modes = ["sanitizer"]
"""


@pytest.mark.parametrize(
    ("gfx", "family"), [("gfx90a:xnack-", "mi200"), ("gfx94X-dcgpu", "mi300"), ("gfx90X", None), ("", None)]
)
def test_a_gfx_target_gives_its_family(gfx, family):
    assert load_conventions().family_of_gfx(gfx) == family


@pytest.mark.parametrize(
    ("text", "family"), [("periodic-rocm-mi200", "mi200"), ("MI355X", "mi350"), ("semi2000", None), ("rocm", None)]
)
def test_a_family_is_found_in_a_name(text, family):
    assert load_conventions().family_named_in(text) == family


def test_an_operators_entries_come_before_the_built_in_ones(tmp_path):
    path = tmp_path / "ours.toml"
    path.write_text(OPERATOR, encoding="utf-8-sig")
    conventions = load_conventions(path)
    job = parse_job_name("a / test (default, 1, 2, linux.rocm.gpu.2, sanitizer)", conventions)
    placement = place_job(
        job, workflow="ci", labels=[], runner_name="rack4-slot1", runner_group=None, conventions=conventions
    )
    assert job.mode == "sanitizer"
    assert placement == Placement("linux.rocm.gpu.2", "rack4", "mi300", 8)
    assert [conventions.family_named_in(label) for label in ("aws.h100", "mi250")] == ["h100", "mi200"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("[runners", "is not valid TOML"),
        ("[[pools]]\npattern = '('", "pattern of pools entry 1 has the malformed pattern"),
        ("[[pools]]\npattern = 'a'\ngpus = 'two'", "gpus of pools entry 1"),
        ("[[families]]\ngfx = []", "name of families entry 1"),
        ("[families]\nname = 'a'", r"must be written as \[\[families\]\]"),
        ("[runners]\nhost = []", "runners has the unknown key 'host'"),
        ("[runners]\nhosts = ['rack']", "runners.hosts needs a group"),
        ("[bots]\nbuilds = ['(?P<sha>.+)']", "bots.builds needs a group .*result"),
        ("[jobs]\nmodes = 'one'", "jobs.modes must be a list"),
        (None, "cannot be read"),
    ],
)
def test_a_malformed_file_is_refused_with_its_name_and_entry(tmp_path, content, problem):
    path = tmp_path / "ours.toml"
    if content:
        path.write_text(content)
    with pytest.raises(UnreadableError, match=f"ours.toml.*{problem}"):
        load_conventions(path)


def test_an_operator_replaces_the_default_gpu_and_the_verification_modes(tmp_path):
    built_in = load_conventions()
    assert (built_in.pages.default_gpu, built_in.jobs.verification_modes) == ("mi200", ("rerun_disabled_tests",))
    path = tmp_path / "conventions.toml"
    path.write_text('[pages]\ndefault_gpu = "H100"\n[jobs]\nmodes = ["soak"]\nverification_modes = ["soak"]\n')
    conventions = load_conventions(path)
    assert (conventions.pages.default_gpu, conventions.jobs.verification_modes) == ("h100", ("soak",))


def test_a_default_gpu_that_is_not_text_is_refused(tmp_path):
    path = tmp_path / "conventions.toml"
    path.write_text('[pages]\ndefault_gpu = ["mi300"]\n')
    with pytest.raises(UnreadableError, match=r"pages\.default_gpu must be text"):
        load_conventions(path)
