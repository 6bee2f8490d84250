import pytest
from packaging.requirements import Requirement

from devfarm.core.errors import CannotRunError
from devfarm.core.workbench.environments.python_locks import locked_versions, poetry_requirement

FORKS = {
    "uv": "resolution-markers = [\"python_full_version {} '3.10'\"]",
    "poetry": "markers = {{dev = \"python_version {} '3.10'\"}}",
    "older poetry": 'python-versions = "{}3.10"',
}


@pytest.mark.parametrize("where", FORKS.values(), ids=FORKS)
def test_of_two_locked_versions_the_one_for_this_python_applies(where):
    lock = "".join(
        f'[[package]]\nname = "a"\nversion = "{version}"\n{where.format(how)}\n'
        for version, how in (("1", "<"), ("2", ">="))
    )

    pins = map(Requirement, locked_versions(lock))

    assert [str(pin.specifier) for pin in pins if pin.marker.evaluate()] == ["==2"]


@pytest.mark.parametrize(
    ("source", "pins"),
    [
        ('{git = "file:///a?tag=v1#c0ffee"}', ["a @ git+file:///a@c0ffee"]),
        (
            '{type="git", url="file:///a", resolved_reference="c0ffee"}',
            ["a @ git+file:///a@c0ffee"],
        ),
        ('{type = "legacy", url = "file:///simple"}', ["a==1"]),
        ('{editable = "."}', []),
    ],
)
def test_a_package_comes_from_where_it_was_locked(source, pins):
    assert list(locked_versions(f'[[package]]\nname="a"\nversion="1"\nsource={source}')) == pins


def test_a_broken_lock_file_is_not_passed_over():
    with pytest.raises(CannotRunError, match="not valid TOML"):
        list(locked_versions("<<<<<<< HEAD"))


@pytest.mark.parametrize(("python", "applies"), [("^3.8", True), (">=3.6,<3.8 || 2.7", False)])
def test_poetrys_conditions_are_kept(python, applies):
    wanted = Requirement(poetry_requirement("a", {"python": python, "extras": ["x"]}))

    assert (wanted.marker.evaluate(), wanted.extras) == (applies, {"x"})
