import pytest


def pytest_addoption(parser):
    group = parser.getgroup("faults")
    group.addoption("--seeds", type=int, nargs="+", default=[0], help="each gives other moments and another order")
    group.addoption("--rounds", type=int, default=1, help="how often each fault strikes in a run")
    group.addoption("--only", nargs="+", metavar="NAME", help="only these faults")
    group.addoption("--real-waits", action="store_true", help="keep the product's own leases, timeouts and pauses")
    group.addoption("--long", action="store_true", help="also the run on SQLite, and the bombs that take longer")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only with --long")


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("long"):
        pytest.skip("part of the long form")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", metafunc.config.getoption("seeds"))
