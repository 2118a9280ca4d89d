import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.logs.signatures import signature
from tests.ingest.logs.samples import failed_job, failing_session, read


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("2026-03-04 05:06:07,123 gave up at 2026-03-04T05:06:07Z after 1h2m3s", "gave up at <time> after <time>"),
        ("[rank3]: RuntimeError: worker (pid 4411) died at 0x7f00aa", "RuntimeError: worker (pid <n>) died at <addr>"),
        ("cannot load /tmp/tmpab12cd34/split.hsaco.", "cannot load <path>/split.hsaco."),
        (r"cannot load C:\work\a\tile.dll or /tmp/tmpab12cd34", "cannot load <path>/tile.dll or <path>"),
        ("no route to 10.2.0.14:29500, rack4-gpu-17 or cache.lab.example", "no route to <host>, <host> or <host>"),
        ("lost linux.rocm.gpu.mi250.1-b7k2x-runner-q9z4m on host node12", "lost <host> on host <host>"),
        (
            "Greatest difference: 3.1e-05 at index (4, 17) (up to 1e-05 allowed)",
            "Greatest difference: <n> at index (<n>) (up to <n> allowed)",
        ),
        ("Expected -0.5 but got nan", "Expected <n> but got <n>"),
        ("commit 1a2b3c4d is not at https://example.com/a?b=1", "commit <id> is not at <url>"),
        ("\x1b[31mno  torch.bfloat16 kernel\tfor gfx1100\x1b[0m", "no torch.bfloat16 kernel for gfx1100"),
    ],
)
def test_noise_is_masked(text, masked):
    assert signature(text) == masked


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{}: bad tile", "KeyError", "TypeError"),
        ("killed by signal {}", "9", "11"),
        ("Received {}", "SIGSEGV", "SIGBUS"),
        ("no kernel for {}", "gfx90a", "gfx942"),
        ("no kernel in /opt/rocm/lib/Tensile_{}.dat", "gfx90a", "gfx942"),
        ("no kernel for amdgcn-amd-amdhsa-{}", "gfx908", "gfx942"),
        ("not implemented for torch.{}", "float16", "float32"),
        ("not implemented for {}", "float8_e4m3fn", "float8_e5m2"),
        ("HTTP Error {}", "404", "503"),
        ("cannot open /opt/rocm/lib/{}.so.6", "librccl", "libhipblas"),
    ],
)
def test_what_tells_two_faults_apart_is_kept(template, one, other):
    assert signature(template.format(one)) != signature(template.format(other))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    node=st.integers(0, 64),
    address=st.integers(0, 2**64),
    difference=st.floats(0, 1e30),
    host=st.ip_addresses(v=4),
    moment=st.datetimes(),
    folder=st.from_regex(r"(/[a-z0-9_]{1,9}){1,4}", fullmatch=True),
)
@pytest.mark.slow
def test_one_fault_has_one_signature_on_any_machine(node, address, difference, host, moment, folder):
    text = (
        f"Fault by GPU node-{node} at {address:#x} in {folder}/a.so from {host} at {moment}, off by {abs(difference)}"
    )

    assert signature(text) == "Fault by GPU node-<n> at <addr> in <path>/a.so from <host> at <time>, off by <n>"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from("0x1.:/-\\\x1b[m\ud800"), max_size=80), st.integers(1, 40))
def test_any_text_gives_one_short_storable_line(text, repeats):
    masked = signature(text * repeats)

    assert len(masked) <= 300
    assert not set(masked) & set("\0\n\r\x1b")
    assert masked.encode().decode() == masked


@pytest.mark.parametrize(
    "template",
    [
        "RuntimeError: leak in __main__.TestTiles.{test}! Memory was 512",
        "FileNotFoundError: no baseline for {test}[float16]",
        "{host}: Test NCCL failure common.cu:88 'internal error'",
        "RuntimeError: [{host}:4411] the ring broke",
        "RuntimeError: rank 2 on node {host} is gone",
        "RuntimeError: {host} has no free port",
    ],
)
def test_one_fault_does_not_vary_with_the_name_of_the_test_or_the_host(template):
    def signature_of(test, host):
        error = template.format(test=test, host=host)
        failure = failing_session(f"a.py::TestTiles::{test}[float16]", error) if "{test}" in template else error
        return read(f"Machine name: '{host}'\n{failed_job(failure)}").failures[0].signature

    assert signature_of("test_split", "cedar") == signature_of("test_join", "willow")
