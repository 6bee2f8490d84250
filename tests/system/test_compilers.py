"""Real Go and Rust, offline, with packages from a folder and from an index on loopback."""

import os
import shutil
import subprocess
import zipfile

import pytest

from devfarm.core.programs import ensure_program
from tests.farm import Repo
from tests.layer import LocalLayer
from tests.packages import Index

SECRET = "open-sesame"
GO_TEST = """\
package app
import ("net/http"; "testing"; "example.test/Greet")
func TestIt(t *testing.T) { if greet.Word != "hi" || http.StatusOK != 200 { t.Fail() } }
"""
CARGO = '[package]\nname = "myapp"\nversion = "2.0.0"\nedition = "2021"\n[dependencies]\n'
LIBRARY = """\
/// ```
/// assert_eq!(myapp::word(), "hi");
/// ```
pub fn word() -> &'static str { greet::WORD }
#[test] fn it_greets() { assert_eq!(word(), "hi"); }
"""


@pytest.fixture
def layer(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    return LocalLayer(repo)


def users_program(name, package):
    return shutil.which(name) or ensure_program(name, package)


@pytest.fixture
def go_project(repo, tmp_path, monkeypatch):
    """In a subfolder. It needs one module, and its go.sum also names its own last release."""
    for module, escaped, files in (
        ("Greet", "!greet", {"greet.go": 'package greet\nconst Word = "hi"'}),
        ("app", "app", {"app.go": f"package app // {SECRET}"}),
        ("private", "private", {"private.go": f"package private // {SECRET}"}),
    ):
        folder = tmp_path / f"proxy/example.test/{escaped}/@v"
        folder.mkdir(parents=True)
        (folder / "v1.0.0.mod").write_text(f"module example.test/{module}\n")
        (folder / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
        with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as archive:
            for name, text in (files | {"go.mod": f"module example.test/{module}\n"}).items():
                archive.writestr(f"example.test/{module}@v1.0.0/{name}", text)
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    monkeypatch.setenv("GOFLAGS", "-modcacherw")
    repo.write({"go/go.mod": "module example.test/app/v2\ngo 1.18\n", "go/app_test.go": GO_TEST})
    go = users_program("go", "go-nocgo")
    needed = ["example.test/Greet@v1.0.0", "example.test/app@v1.0.0"]
    subprocess.run([go, "get", *needed], cwd=repo.path / "go", check=True)
    subprocess.run([go, "mod", "download", "example.test/private@v1.0.0"], cwd=tmp_path, check=True)
    repo.commit({})
    return go


@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
@pytest.mark.usefixtures("go_project")
def test_go_has_the_users_modules_and_a_warm_cache_that_it_cannot_spoil(layer, back_end):
    layer.change_settings(sandbox=back_end)
    expected = {
        "cd go; go test -x ./... > ../log 2>&1 || { tail ../log; false; }": "",
        "grep -cE '/(compile|vet) .*(-p |/)(fmt|net/http) ' log || true": "0",
        f"grep -rl {SECRET} $GOMODCACHE | wc -l": "0",
        "touch $GOMODCACHE/new": None,
        "echo >> $(find $GOCACHE -type l | head -1)": None,
        "find $GOCACHE -name '*-d' -type f | grep -q .": "",
    }

    assert dict(zip(expected, layer.outputs(*expected), strict=True)) == expected
    assert layer.outputs("find $GOCACHE -type f | wc -l") == ["0"]


def test_go_modules_that_are_not_lent_are_fetched_with_consent_or_vendored(layer, repo, go_project):
    remote, command = LocalLayer(repo, is_local=False), "cd go; go build example.test/Greet"
    assert remote.prepare().unmet_manifests == ["go/go.mod"]
    assert remote.outputs(command) == [None]
    assert remote.outputs(command, may_install=True) == [""]

    subprocess.run([go_project, "mod", "vendor"], cwd=repo.path / "go", check=True)
    repo.commit({})
    assert remote.prepare().unmet_manifests == []
    assert remote.outputs(command) == [""]


@pytest.fixture
def crates(repo, tmp_path, monkeypatch):
    """The user's Cargo home, which has a mirror and a token, and has downloaded nothing yet."""
    with Index(tmp_path) as index:
        index.add_crate("greet", {"src/lib.rs": 'pub const WORD: &str = "hi";'})
        index.add_crate("myapp", {"src/lib.rs": ""})
        home = tmp_path / "cargo"
        home.mkdir()
        (home / "credentials.toml").write_text(f'[registry]\ntoken = "{SECRET}"')
        (home / "config.toml").write_text(
            f'[source.crates-io]\nreplace-with = "mirror"\n[registries.mirror]\n'
            f'index = "sparse+http://{index.host}/open/"\ntoken = "{SECRET}"'
        )
        monkeypatch.setenv("CARGO_HOME", str(home))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        repo.write({"Cargo.toml": f'{CARGO}greet = "1"\n', "src/lib.rs": LIBRARY})
        yield index
        index.shutdown()


def cargo(repo, *arguments):
    programs = os.path.dirname(users_program("rustc", "rust"))  # noqa: PTH120
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    subprocess.run(["cargo", *arguments], cwd=repo.path, env=environment, check=True)


@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
@pytest.mark.usefixtures("crates")
def test_cargo_has_the_users_crates_and_nothing_else_of_their_home(layer, repo, tmp_path, back_end):
    layer.change_settings(sandbox=back_end)
    other = Repo(tmp_path / "other")
    other.commit({"Cargo.toml": CARGO.replace("myapp", "other"), "src/lib.rs": ""})
    needs = 'greet = "1"\n'
    if back_end == "bubblewrap":  # under Landlock, Cargo's git stops at an unreadable setting
        needs += f'other = {{ git = "{other.path.as_uri()}" }}\n'
    older = '[target."cfg(windows)".dependencies]\nolder = { package = "myapp", version = "1" }\n'
    repo.write({"Cargo.toml": CARGO + needs + older, "build.rs": "fn main() {}"})
    cargo(repo, "fetch")
    repo.commit({})
    shutil.rmtree(other.path)
    expected = {
        "git init --quiet && git add .": "",
        "cargo test > log 2>&1 || { cat log; false; }; grep -c 'ok. 1 passed' log": "2",
        f"grep -Rl {SECRET} $CARGO_HOME | wc -l": "0",
        "find $CARGO_HOME -name '*.crate' -printf %f": "greet-1.0.0.crate",
        "echo >> $(find $CARGO_HOME -name '*.crate')": None,
        f"ls {tmp_path}/cargo": None,
    }

    assert dict(zip(expected, layer.outputs(*expected), strict=True)) == expected


@pytest.mark.usefixtures("crates")
def test_a_clone_of_the_projects_own_repository_is_not_lent(layer, repo, tmp_path):
    """It holds the history, even if another crate comes from it too."""
    clones = {"myapp": ["myapp", "macros"], "other": ["other"]}
    lock = ""
    for clone, names in clones.items():
        (tmp_path / f"cargo/git/db/{clone}-{'0' * 16}").mkdir(parents=True)
        (tmp_path / f"cargo/git/db/{clone}-{'0' * 16}/HEAD").touch()
        source = f'version = "1.0.0"\nsource = "git+https://example.test/{clone}#1"\n'
        lock += "".join(f'[[package]]\nname = "{name}"\n{source}' for name in names)
    repo.commit({"Cargo.lock": lock})

    assert layer.outputs("ls $CARGO_HOME/git/db") == [f"other-{'0' * 16}"]


def test_crates_are_fetched_with_consent_even_with_no_lock_file_or_tests(layer, repo, crates):
    repo.commit({"Cargo.toml": f'{CARGO}greet = "1"\n[[test]]\nname = "withheld"\n'})
    assert (layer.prepare().unmet_manifests, crates.asked) == (["Cargo.toml"], [])

    command = "mkdir tests; touch tests/withheld.rs; cargo check --quiet"
    assert layer.outputs(command, may_install=True) == [""]


@pytest.mark.usefixtures("crates")
def test_vendored_crates_need_nothing(layer, repo):
    cargo(repo, "vendor", "--respect-source-config")
    vendored = '[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "vendor"'
    repo.commit({".cargo/config.toml": vendored})
    remote = LocalLayer(repo, is_local=False)

    assert remote.prepare().unmet_manifests == []
    assert remote.outputs("cargo check --quiet") == [""]


def test_a_machine_without_rust_gets_it(layer, repo, tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    repo.commit({"main.rs": 'fn main() { println!("hi") }'})

    assert layer.outputs("rustc main.rs && ./main", languages=["rust"]) == ["hi"]
