import io

import pytest

from hud.simulator.formats import job_log
from hud.simulator.formats.image_build import image_build_log
from ingest.parsers.conventions import load_conventions
from ingest.parsers.images import parse_tag, read_images
from ingest.records.images import ImageRecord, TagParts

RULES = load_conventions().images
NAME = "registry.example.com:5000/team/torch"
TAG = "pytorch-main-1234abcd-rocm7.1-ubuntu24.04-py3.12-gfx90X-dcgpu"


def images_in(log):
    return read_images(io.BytesIO(log), RULES)


@pytest.mark.parametrize(
    ("tag", "parts"),
    [
        (
            "pytorch-release-2.8-77aa00bb-rocm7.9.0a20260102-ubuntu22.04-py3.11-gfx94X-dcgpu",
            TagParts("release/2.8", "77aa00bb", "7.9.0a20260102", "ubuntu22.04", "3.11", "gfx94X-dcgpu"),
        ),
        (
            "pytorch-fix-rocm7-deadbeef-0123456789-rocm7.0.0.dev0-ab12cd-rockylinux-rockylinux9-py3.13t-gfx1151",
            TagParts(
                "fix-rocm7-deadbeef", "0123456789", "7.0.0.dev0-ab12cd", "rockylinux-rockylinux9", "3.13t", "gfx1151"
            ),
        ),
        (
            "201_ubuntu22.04_py3.10_pytorch_lw_my_branch_abc1234",
            TagParts("my_branch", "abc1234", None, "ubuntu22.04", "3.10"),
        ),
        ("latest", TagParts()),
    ],
)
def test_a_tag_is_taken_apart_if_its_form_is_known(tag, parts):
    assert parse_tag(tag, RULES) == parts


def test_an_operator_can_add_a_form(tmp_path):
    (tmp_path / "own.toml").write_text("[images]\ntags = ['^v(?P<rocm>.+)_(?P<branch>.+)$']")
    assert parse_tag("v7.2_main", load_conventions(tmp_path / "own.toml").images) == TagParts("main", rocm="7.2")


@pytest.mark.parametrize("error", ["", "ImportError"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_a_build_has_its_tag_and_registry_whether_or_not_it_passed(error, encoding, newline):
    log = image_build_log(NAME, TAG, "2.9.0", error).decode("utf-8-sig").replace("\n", newline).encode(encoding)
    assert images_in(log) == [ImageRecord(TAG, NAME, not error, {"torch wheel": "2.9.0"})]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["Successfully tagged app:v1", "+ docker push ghcr.io/a/app:v1"], [ImageRecord("v1", "ghcr.io/a/app", True)]),
        (["#9 pushing manifest for ghcr.io/a/app:v2@sha256:ab 0.4s done"], [ImageRecord("v2", "ghcr.io/a/app", True)]),
        (["Generated image tag: <odd>;tag"], [ImageRecord("<odd>;tag")]),
        (["+ docker pull ghcr.io/a/base:v1", "v1: Pulling from a/base", "Digest: sha256:ab"], []),
    ],
)
def test_dockers_own_words_are_enough_and_a_pull_is_no_build(lines, expected):
    assert images_in(job_log(*lines, script='docker push "$NAME:$TAG"')) == expected
