import pytest

from ingest.parsers.junit_ids import corrected_id, stable_name


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("test[<function f at 0x7f3a5c1d2e50>]", "test[<function f>]"),
        ("test[<Kernel object a...c1d2e50>]", "test[<Kernel object a...>]"),
        ("test[<a.Foo object at 0x000001F3A5C1D2E0>-2]", "test[<a.Foo object>-2]"),
        ("test[Generator(PCG64) at 0x7F3A5C1D2E50]", "test[Generator(PCG64)]"),
        ("test[<Mock id='140230841234'>]", "test[<Mock>]"),
        ("test[org.ex.Foo@1a2b3c]", "test[org.ex.Foo]"),
        ("test[Foo$$Lambda$12/0x0000000800c03000@4d5e6f70]", "test[Foo$$Lambda]"),
        ("test #<Foo:0x000055d0c0a81234>", "test #<Foo>"),
        ("TestSum/(*pk.Foo)(0xc000123456)", "TestSum/(*pk.Foo)(0x)"),
        ("adds repetition 2 of 10", "adds repetition"),
        ("pkg/scan_test_shard_2/4", "pkg/scan_test"),
        ("org.ex.CartTest::adds()", "org.ex.CartTest::adds"),
    ],
)
def test_addresses_and_counters_are_removed(name, stable):
    assert stable_name(name) == stable
    assert stable_name(stable) == stable


@pytest.mark.parametrize(
    "name", ["test[0x10]", "test[0xdeadbeef00]", "reads at 0x1000", "test[Bob@abcdef.com]", "Run/0", "calls f()"]
)
def test_parameters_that_the_author_chose_are_kept(name):
    assert stable_name(name) == name


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("src/k.cpp::Quick/P::Run/0", "Quick/P::Run/0"),
        ("scan_suite::scan_suite", "scan_suite"),
        ("scan_test.py::scan_test", "scan_test"),
        ("unit.global::Unit_Pin/a/deep", "Unit_Pin"),
        ("t.test_a.TestA_{x=0.5}::test_x", "t/test_a.py::TestA_{x=0.5}::test_x"),
        ("test_a.py::test_x[<function f at 0x7f3a5c1d2e50>]", "test_a.py::test_x[<function f>]"),
        ("setUpClass (__main__.Boot)", "Boot::setUpClass"),
        ("__main__::tearDownModule", "tearDownModule"),
        ("t.test_a", "t/test_a.py"),
        ("pytest.py::internal", "pytest::internal"),
        ("org.ex.CartTest::adds()", "org.ex.CartTest::adds"),
        ("test_a.py::test_a", "test_a.py::test_a"),
        ("example.com/pk::TestSum/a", "example.com/pk::TestSum/a"),
    ],
)
def test_a_stored_id_is_corrected_once(old, new):
    assert corrected_id(old) == new
    assert corrected_id(new) == new
