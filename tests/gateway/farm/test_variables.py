from devfarm.gateway.farm.variables import common_variables, own_variables


def test_each_process_gets_only_the_variables_that_it_uses(monkeypatch, tmp_path):
    given = {"https_proxy", "PIP_INDEX_URL", "REGISTRY_TOKEN", "PGPASSWORD", "LC_ALL"}
    given |= {"OPENAI_API_KEY", "GITHUB_TOKEN", "DEVFARM_DATABASE_URL", "GOOGLE_API_KEY"}
    for name in given:
        monkeypatch.setenv(name, "C")
    (tmp_path / "npmrc").write_text("//localhost/:_authToken=${REGISTRY_TOKEN}\n")
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "npmrc"))

    assert given & common_variables().keys() == {"LC_ALL"}
    assert given & own_variables("reconciler").keys() == {"PGPASSWORD"}
    assert given & own_variables("planning").keys() == {"https_proxy"}
    assert given & own_variables("optimization").keys() == set()
    for layer in ("execution", "verification"):
        assert given & own_variables(layer).keys() == {
            "https_proxy",
            "PIP_INDEX_URL",
            "REGISTRY_TOKEN",
        }
