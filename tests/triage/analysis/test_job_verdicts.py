from itertools import combinations

import pytest

from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.verdicts import deciding_failure

MOST_SERIOUS_FIRST = ("new", "unknown", "broken_trunk", "flaky", "infra", "unstable")


@pytest.mark.parametrize(("serious", "lesser"), list(combinations(map(Verdict, MOST_SERIOUS_FIRST), 2)))
def test_a_job_takes_the_verdict_of_its_most_serious_failure(serious, lesser):
    assert deciding_failure([lesser, serious, lesser]) == 1
