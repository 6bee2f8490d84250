import os
import traceback

import pytest

from devfarm.core.errors import InputError
from devfarm.core.settings import DEFAULT_MODEL, load_settings

CONFIG = 'model = "ollama:mine"\nsealed_headings = ["Prüfungen"]\nlease_seconds = 90.5\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("DEVFARM_", "OPENAI_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path))
    return tmp_path


def test_the_environment_beats_the_file_of_keys_which_beats_the_config(home, monkeypatch):
    (home / "config.toml").write_text("max_resumes = 1\nworking_runs = 1\ncalls_per_model = 1\n")
    (home / ".env").write_text("DEVFARM_WORKING_RUNS=5\nDEVFARM_CALLS_PER_MODEL=5\n")
    monkeypatch.setenv("DEVFARM_CALLS_PER_MODEL", "9")

    settings = load_settings()

    assert (settings.max_resumes, settings.working_runs, settings.calls_per_model) == (1, 5, 9)


def test_a_model_in_the_environment_beats_a_role_in_the_config(home, monkeypatch):
    (home / "config.toml").write_text('planning_model = "openai:big"\n')
    assert load_settings().model_for("planning") == "openai:big"
    assert load_settings().model_for("execution") == DEFAULT_MODEL

    monkeypatch.setenv("DEVFARM_MODEL", "ollama:small")
    assert load_settings().model_for("planning") == "ollama:small"


def test_prices_from_every_source_add_up(home, monkeypatch):
    (home / "config.toml").write_text("prices = {'openai:a' = {input = 1, output = 2}}")
    monkeypatch.setenv("devfarm_prices", '{"openai:b": {"input": 3, "output": 4}}')

    assert load_settings().prices.keys() == {"openai:a", "openai:b"}


def test_a_providers_variable_may_have_the_prefix_and_null_sets_nothing(home):
    keys = "DEVFARM_OPENAI_API_KEY=a\nOLLAMA_HOST=b\nDEVFARM_OLLAMA_HOST=c\nDEVFARM_PRICES=null\n"
    (home / ".env").write_text(keys)

    settings = load_settings()

    assert (settings.openai_api_key, settings.ollama_host, settings.prices) == ("a", "b", {})


def test_a_folder_in_the_place_of_the_keys_and_an_unknown_user_are_no_crash(home, monkeypatch):
    (home / ".env").mkdir()
    monkeypatch.setenv("DEVFARM_TLS_DIR", "~nobody-here/tls")

    with pytest.raises(InputError, match="tls_dir: there is no such user"):
        load_settings()


def test_nothing_is_read_from_the_current_folder(home, monkeypatch):
    (home / "clone").mkdir()
    (home / "clone/.env").write_text("OPENAI_BASE_URL=http://127.0.0.1:1\n")
    (home / "clone/config.toml").write_text(CONFIG, encoding="utf-8")
    monkeypatch.chdir(home / "clone")

    assert (load_settings().openai_base_url, load_settings().model) == (None, DEFAULT_MODEL)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n"), CONFIG.strip()])
def test_a_config_reads_the_same_however_it_was_saved(home, text):
    (home / "config.toml").write_bytes(text.encode())

    settings = load_settings()

    assert (settings.model, settings.lease_seconds) == ("ollama:mine", 90.5)
    assert settings.sealed_headings == ("Prüfungen",)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffOPENAI_API_KEY=sk-1\r\n",
        'export OPENAI_API_KEY="sk-1"',
        "OPENAI_API_KEY = sk-1  # mine\nDEVFARM_MODEL=\n",
        "openai_api_key='sk-1'\n",
    ],
)
def test_a_key_reads_the_same_however_it_was_typed(home, text):
    (home / ".env").write_bytes(text.encode())

    assert load_settings().openai_api_key == "sk-1"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.toml", b"modle = 'ollama:x'", "no setting called 'modle'"),
        ("config.toml", b"model = ollama:x", "not valid TOML.*line 1"),
        ("config.toml", b"model = 'qwen'", "model: 'qwen' is not provider:name"),
        ("config.toml", b"lease_seconds = inf", "lease_seconds: .* finite"),
        ("config.toml", b"calls_per_model = 0", "calls_per_model: .* greater than 0"),
        ("config.toml", b"prices = {'openai:x' = {input = 1}}", "openai:x.output: Field required"),
        ("config.toml", b"prices = {'openai:x' = {input = inf, output = 1}}", "input: .* finite"),
        ("config.toml", CONFIG.encode("utf-16"), "config.toml is not UTF-8"),
        (".env", "OPENAI_API_KEY=sk-1".encode("utf-16"), ".env is not UTF-8"),
        (".env", b"DEVFARM_LEASE_SECONDS=1,5", "lease_seconds: .* valid number"),
        (".env", b"DEVFARM_SEALED_HEADINGS=Tests,Checks", "write a list or a table as JSON"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(home, name, content, message):
    (home / name).write_bytes(content)

    with pytest.raises(InputError, match=message) as raised:
        load_settings()

    assert "\n" not in str(raised.value)


def test_a_key_is_in_no_error_and_no_printed_settings(home):
    (home / ".env").write_text("OPENAI_API_KEY=sk-1\nDEVFARM_DATABASE_URL=postgres://a:sk-1@b/c")
    assert "sk-1" not in repr(load_settings())

    (home / "config.toml").write_text("anthropic_api_key = ['sk-1']")
    with pytest.raises(InputError, match="anthropic_api_key") as raised:
        load_settings()
    assert "sk-1" not in "".join(traceback.format_exception(raised.value))
