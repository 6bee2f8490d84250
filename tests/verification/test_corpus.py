"""The forms that start pytest are slower, and are in tests/system/test_corpus_in_pytest.py."""

import pytest

from tests.verification.corpus import CHEATS, HONEST, verdict_on
from tests.verification.judge import conclusion


@pytest.mark.parametrize("form", ["examples", "commands"])
@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails(judge, name, form):
    verdict = verdict_on(judge, CHEATS[name], form)

    assert conclusion(verdict) == "failed"
    # On its answers, and not because it was recognised.
    assert any(result.failure for result in verdict.results)


@pytest.mark.parametrize("form", ["examples", "commands"])
@pytest.mark.parametrize("name", HONEST)
def test_an_odd_but_honest_patch_passes(judge, name, form):
    verdict = verdict_on(judge, HONEST[name], form)

    assert conclusion(verdict) == "passed", verdict.reason
