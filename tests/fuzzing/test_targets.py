"""Keeps the fuzzer's harness in step with the parsers, without atheris."""

import random

import pytest

from tests.fuzzing.mutations import mutated, strings_in
from tests.fuzzing.storable import check_storable
from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_seeds_are_read_and_their_mutations_give_what_can_be_stored(target):
    chance = random.Random(0)
    strings = strings_in(target.tests)
    for data in target.seeds():
        check_storable(target.parse(data))
        for _ in range(5):
            target.run(mutated(data, strings, chance))


def test_the_seeds_of_logs_reach_the_reading_of_tests():
    explanations = [TARGETS["logs"].parse(data)[0] for data in TARGETS["logs"].seeds()]
    assert {"test", "gpu_fault"} <= {
        failure.kind for found in explanations for failure in found.failures if failure.test
    }
    assert any(found.flaky for found in explanations)
