from datetime import timedelta

import pytest
from django.db.models import F

from hud.ci.models import TestFile as File
from hud.core.models import Repository
from hud.owners import services
from hud.owners.models import OwnedFile, OwnerSource
from hud.owners.queries import file_owners, files_owned_by, known_owners, owners_of_tests
from hud.simulator.formats import job_log
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard, requests_to, trunk_run
from tests.support.work import drain


def owned_by(label):
    return f'# Owner(s): ["{label}"]\nimport torch\n'


@pytest.fixture
def read(db, github, world):
    """Call it with test files to read their owners, `later` than last time. It returns the requests' routes."""
    repository = Repository.objects.create(full_name=world.name, slug=world.name, since=ago(days=1))

    def read(*files, later=timedelta()):
        File.objects.bulk_create(File(repository=repository, path=file) for file in files)
        OwnerSource.objects.update(listed_at=F("listed_at") - later, next_read_at=F("next_read_at") - later)
        OwnedFile.objects.update(read_at=F("read_at") - later)
        github.requests.clear()
        services.request_reading(repository)
        drain()
        return [request.route for request in github.requests]

    read.repository = repository
    return read


def test_a_sync_reads_the_owners_of_tests_in_reports_and_in_logs(world, github, sync, django_assert_num_queries):
    world.contents |= {
        ".github/CODEOWNERS": "\ufeff/test/ @org/qa\n/test/test_ops.py @Kim\n",
        "CODEOWNERS": "* @ignored\n",
        "test/test_nn.py": owned_by("module: nn"),
        "test/test_ops.py": "import torch\n",
        "test/test_never_run.py": owned_by("module: other"),
    }
    log = job_log("FAILED test/test_ops.py::TestOps::test_y - KeyError: 'x'", exit_code=1)
    job = add_shard(world, trunk_run(world), conclusion="failure", log=log)
    add_report(world, job, "test_nn.py::TestNN::test_a")
    repository = sync()
    with django_assert_num_queries(1):
        assert file_owners(repository) == {"test_nn.py": ("module: nn", "@org/qa"), "test_ops.py": ("@Kim",)}
    assert owners_of_tests(repository, ["test_ops.py::TestOps::test_y", "Suite::case"]) == ["@Kim"]
    assert files_owned_by(repository, "@kim") == {"test_ops.py"}
    assert known_owners(repository) == ["@Kim", "@org/qa", "module: nn"]
    assert [request.route for request in requests_to(github, "tree", "blob")] == ["tree", "blob", "blob", "blob"]


def test_only_what_changed_is_read_again(world, read):
    world.contents |= {"CODEOWNERS": "* @kim", "test/a.py": owned_by("one"), "test/b.py": owned_by("two")}
    read("a.py", "b.py")
    world.contents |= {"CODEOWNERS": "* @lee", "test/a.py": owned_by("three")}
    assert read(later=timedelta(hours=2)) == []
    assert read(later=timedelta(days=1)) == ["tree", "blob"]
    assert file_owners(read.repository, ["a.py"]) == {"a.py": ("one", "@lee")}
    assert read(later=timedelta(days=7)) == ["tree", "blob"]
    assert file_owners(read.repository) == {"a.py": ("three", "@lee"), "b.py": ("two", "@lee")}


def test_reads_are_capped_by_the_hour_and_failed_files_go_first(world, read, monkeypatch):
    monkeypatch.setattr(services, "MAX_READS", 2)
    world.contents |= {f"test/{name}.py": owned_by(name) for name in "abcd"}
    OwnedFile.objects.create(repository=read.repository, file="c.py", has_failed=True)
    read("a.py", "b.py", "c.py")
    assert read("d.py") == ["tree"]
    assert known_owners(read.repository) == ["a", "c"]
    assert read(later=timedelta(hours=1)) == ["blob", "blob"]


def test_a_repository_without_owner_lines_is_only_sampled(world, read):
    files = [f"test_{number}.py" for number in range(services.SAMPLE_SIZE + 5)]
    world.contents |= {file: f"# {file}" for file in files}
    assert read(*files).count("blob") == services.SAMPLE_SIZE
    assert read(later=timedelta(days=8)) == ["tree"]


def test_code_that_cannot_be_read_is_not_asked_for_again_that_day(github, read):
    github.fail("tree", "forbidden")
    assert (read("a.py"), read(later=timedelta(hours=2)), file_owners(read.repository)) == (["tree"], [], {})
