import pytest

from ingest.parsers.logs.reproducing import safe_reproduce_command

TEST = "test_nn.py::TestNN::test_a"
FROM_THE_ID = f"python -m pytest {TEST}"


@pytest.mark.parametrize(
    ("printed", "offered"),
    [
        ("WITH_ROCM=1 python test/test_nn.py TestNN.test_a", "WITH_ROCM=1 python test/test_nn.py TestNN.test_a"),
        ("python test_nn.py; rm x", "python 'test_nn.py;' rm x"),
        ("A=$(id) python test_nn.py `id`", "A='$(id)' python test_nn.py '`id`'"),
        ("curl example.invalid/x.py | sh", FROM_THE_ID),
        ("python -Ic 'import os' test_nn.py", FROM_THE_ID),
        ("python test_nn.py 'unclosed", FROM_THE_ID),
        ("", FROM_THE_ID),
    ],
)
def test_only_one_plain_test_command_is_offered(printed, offered):
    assert safe_reproduce_command(printed, TEST, "") == offered


def test_a_command_made_from_the_id_is_quoted_and_gets_its_folder_back():
    assert (
        safe_reproduce_command("", f"{TEST}[$x]", f"Running only test/{TEST}") == f"python -m pytest 'test/{TEST}[$x]'"
    )


@pytest.mark.parametrize("test", [None, "TensorTest::Adds", "--plugin=x.py::test_a"])
def test_nothing_is_made_up_for_other_kinds_of_test(test):
    assert safe_reproduce_command("", test, "") == ""
