import pytest

from devfarm.core.paths import SEALED_MARK
from devfarm.core.settings import SEALED_HEADINGS
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import conventional_tests
from devfarm.core.trees.git import Git
from devfarm.reconciler.steps.run_trees import answer_paths
from devfarm.v1.run_pb2 import Order

PUBLIC = "# Halves\n\nWrite `half(n)`, which halves a number.\n"
SPEC = PUBLIC + "\n## Tests\n\n- Odd numbers round down.\n"
OTHER = "# Thirds\n\n## Acceptance\n\n- It is exact.\n"


@pytest.mark.parametrize("given", [SPEC, PUBLIC], ids=["spec", "plan file"])
def test_backups_and_other_versions_of_specs_and_plans_are_answers(repo, given):
    answers = {
        **dict.fromkeys(["a.md~", "#a.md#", "a.md.orig", "a.mkd"], OTHER),
        "halves.md": SPEC,
        "draft": "\ufeff" + SPEC.replace("down", "up").replace("\n", "\r\n"),
        "a.plan.toml.bak": "spec = ''\n",
        **dict.fromkeys(["mine.toml~", "audit.log"], f"# {SEALED_MARK}\n"),
    }
    harmless = {
        "README.md.orig": "## Tests\n\n>>> half(2)\n1\n",
        "notes.txt": PUBLIC + "Soon.\n",
        "half.py": f'"""\n{PUBLIC}"""\n# Tests\n',
        "templates/issue.md.j2": OTHER,
    }
    commit = repo.commit(answers | harmless)
    order = Order(spec_text=given, sealed_headings=SEALED_HEADINGS)

    assert answer_paths(Trees(Git(repo.path)), commit, order) == answers.keys()


def test_a_file_like_one_of_keys_is_data_among_the_tests_and_an_answer_elsewhere(repo):
    data, keys = {"tests/test.env", "app/testdata/a/.env"}, {"test.env", "app/.env.test.local"}
    trees, commit = Trees(Git(repo.path)), repo.commit(dict.fromkeys(data | keys, "KEY=1"))
    order = Order(spec_text=SPEC, sealed_headings=SEALED_HEADINGS)

    assert answer_paths(trees, commit, order) == keys
    assert data <= conventional_tests(trees, commit, [])
