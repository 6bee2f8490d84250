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


def test_a_token_that_nodes_own_npmrc_names_is_given_too(monkeypatch, tmp_path):
    for folder in ("bin", "etc"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/node").touch(0o755)
    (tmp_path / "etc/npmrc").write_text("//localhost/:_authToken=${TEAM_TOKEN}\n")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("TEAM_TOKEN", "C")

    assert "TEAM_TOKEN" in own_variables("verification").keys() - own_variables("planning").keys()
