import json

import pytest

from benchmarks.swe_bench.instances import Instance, read_instances, write_predictions
from benchmarks.swe_bench.releases import files_of_tests, ids_of_tests

TEST_PATCH = "+++ b/tests/test_sums.py\n+def test_total():\n+++ b/tests/helpers.py\n+ONE = 1\n"
INSTANCE = Instance("shop-1", "a/shop", "It is\u2028wrong.", "fix", TEST_PATCH, ["test_total"])
COMMON = {
    "instance_id": "shop-1",
    "repo": "a/shop",
    "problem_statement": INSTANCE.problem_statement,
    "test_patch": TEST_PATCH,
}
PUBLISHED = COMMON | {"patch": "fix", "FAIL_TO_PASS": '["test_total"]'}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([PUBLISHED], indent=1),
        json.dumps(PUBLISHED, ensure_ascii=False) + "\n\n",
        json.dumps([COMMON | {"golden_patch": "fix", "fail_to_pass": ["test_total"]}]),
    ],
)
def test_instances_are_read_in_each_form(text):
    assert read_instances(text) == {"shop-1": INSTANCE}


def test_a_missing_field_is_named():
    with pytest.raises(ValueError, match="shop-1 has no 'patch'"):
        read_instances(json.dumps(COMMON))


def test_a_bare_name_gets_its_file(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_sums.py").write_text("def test_total():\n    pass\n")
    (tmp_path / "tests/helpers.py").write_text("ONE = 1\n")

    assert files_of_tests(INSTANCE, tmp_path) == ["tests/test_sums.py"]
    assert ids_of_tests(INSTANCE, tmp_path) == ["tests/test_sums.py::test_total"]


def test_each_prediction_is_a_line_even_if_it_is_empty(tmp_path):
    write_predictions(file := tmp_path / "out.jsonl", "coder", {"shop-1": "a\nb\n", "shop-2": ""})

    assert list(map(json.loads, file.read_text().splitlines())) == [
        {"instance_id": "shop-1", "model_name_or_path": "coder", "model_patch": "a\nb\n"},
        {"instance_id": "shop-2", "model_name_or_path": "coder", "model_patch": ""},
    ]
