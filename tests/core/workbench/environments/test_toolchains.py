import pytest

from devfarm.core.errors import CannotRunError


@pytest.mark.usefixtures("each_back_end")
def test_a_toolchain_in_the_settings_is_on_the_path(layer, repo, tmp_path):
    repo.commit({})
    compiler = tmp_path / "toolchain/bin/compile"
    compiler.parent.mkdir(parents=True)
    compiler.write_text("#!/bin/sh\necho compiled\n")
    compiler.chmod(0o755)
    assert layer.outputs(str(compiler)) == [None]

    layer.change_settings(toolchains=[tmp_path / "toolchain"])
    assert layer.outputs("compile") == ["compiled"]


def test_a_toolchain_may_not_hold_the_farms_home(layer, repo, tmp_path):
    repo.commit({})
    layer.change_settings(toolchains=[tmp_path])

    with pytest.raises(CannotRunError, match="name a narrower folder"):
        layer.outputs("true")
