import pytest
from markdown_it import MarkdownIt

from devfarm.gateway.views.card import pass_cubed, review_card
from devfarm.v1.harness_pb2 import ORIGIN_DOMAIN, Tally
from devfarm.v1.improvements_pb2 import ImprovementReport
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_PROPOSAL
from devfarm.v1.run_pb2 import FLAG_QUOTES_CHECK


@pytest.mark.parametrize(
    ("passed", "scored", "chance"), [(3, 3, 1), (2, 3, 0), (5, 6, 0.5), (2, 2, None)]
)
def test_pass_cubed_is_the_chance_that_three_runs_all_pass(passed, scored, chance):
    assert pass_cubed(Tally(passed=passed, scored=scored)) == chance


def test_what_a_model_or_a_file_name_says_stays_text_on_the_card():
    markup = "`\n```\n<img src=x> | [a](b)"
    report = ImprovementReport(outcome=IMPROVEMENT_OUTCOME_PROPOSAL, cases=[{"spec_path": markup}])
    report.candidates.add(
        offer={"editor": ORIGIN_DOMAIN, "harness": ORIGIN_DOMAIN},
        edit={"note": markup},
        harness={"instructions": markup},
        flags=[FLAG_QUOTES_CHECK],
    )
    report.assessment.gates.add(harness=ORIGIN_DOMAIN, passed=True, training=[{}])

    page = MarkdownIt("commonmark").enable("table").render(review_card(report))

    assert page.count("&lt;img src=x&gt;") == 3
    assert "<img" not in page
    assert "<a " not in page
    assert "it quotes a sealed check" in page
