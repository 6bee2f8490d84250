"""What the real server lets through, and what it does to the repository, with no browser."""

import html

import psutil
import pytest

from devfarm.gateway.dashboard import run_list
from devfarm.gateway.dashboard.app import ACTIONS, PAGES, PARTS
from devfarm.gateway.dashboard.visit import Visit
from tests.calculator import RIGHT, SPEC, reply
from tests.dashboard import Dashboard
from tests.farm import DIRECT, Farm, Repo
from tests.improving import DOUBLE, double


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("dashboard") / "repo")
    repo.commit({"calculator.md": SPEC})
    return repo


@pytest.fixture(scope="module")
def dashboard(_farm_that_is_up, repo):
    farm = Farm(_farm_that_is_up.home, _farm_that_is_up.model)
    farm.folder = repo.path
    with Dashboard(farm) as started:
        yield started


def test_it_listens_on_loopback_alone(dashboard):
    sockets = psutil.Process(dashboard.process.pid).net_connections()

    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer wrong", "Bearer é"])
def test_no_data_and_no_action_is_given_without_the_token(dashboard, given):
    addresses = [
        *(("GET", f"/api/pages{path}") for path in PAGES),
        *(("POST", f"/api/parts{path}") for path in PARTS),
        *(("POST", f"/api/actions{path}") for path in ACTIONS),
    ]
    headers = {"authorization": given.encode(), "cookie": f"token={dashboard.token}"}
    for method, address in addresses:
        answer = dashboard.http.request(method, address, headers=headers)
        assert (answer.status_code, address) == (401, address)


def test_every_page_is_the_same_empty_frame_under_a_strict_policy(dashboard):
    answers = [dashboard.http.get(path, headers={"authorization": ""}) for path in PAGES]

    assert len({(each.status_code, each.text) for each in answers}) == 1
    assert (answers[0].status_code, dashboard.token in answers[0].text) == (200, False)
    policy = answers[0].headers["content-security-policy"]
    sources = dict(each.split(maxsplit=1) for each in policy.split(";"))
    assert sources["default-src"] == sources["frame-ancestors"] == "'none'"
    assert set(sources.values()) == {"'none'", "'self'"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "farm.example"}, 403),
        ({"host": "127.0.0.1.farm.example"}, 403),
        ({"origin": "http://farm.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_only_its_own_host_and_origin_are_answered(dashboard, headers, status):
    answer = dashboard.http.post("/api/parts/preview", json={"text": SPEC}, headers=headers)

    assert answer.status_code == status


@pytest.mark.parametrize(
    "path",
    [
        "../outside/secret.md",
        "{outside}/secret.md",
        "specs/../../outside/secret.md",
        "linked-folder/secret.md",
        "linked-folder/new/secret.md",
        "linked-file.md",
        "dangling.md",
        ".git/notes.md",
        "devfarm.toml",
        "nul\0.md",
    ],
)
def test_the_editor_neither_reads_nor_writes_anything_but_markdown_inside(dashboard, repo, path):
    outside = repo.path.with_name("outside")
    if not outside.exists():
        outside.mkdir()
        (outside / "secret.md").write_text("zq-outside")
        (repo.path / "linked-folder").symlink_to(outside)
        (repo.path / "linked-file.md").symlink_to(outside / "secret.md")
        (repo.path / "dangling.md").symlink_to(outside / "new.md")
    path, before = path.format(outside=outside), set(repo.path.parent.rglob("*"))

    page = dashboard.page(f"/spec?path={path.replace(chr(0), '%00')}")
    problem = dashboard.post("actions/save", path=path, text=SPEC)["problem"]

    assert "symbolic link" in problem or "not a Markdown file inside" in problem
    assert problem in html.unescape(page)
    assert set(repo.path.parent.rglob("*")) == before
    assert (outside / "secret.md").read_text() == "zq-outside"


def test_a_save_keeps_line_ends_and_never_replaces_text_that_was_not_seen(dashboard, repo):
    first = dashboard.post("actions/save", path="specs/new.md", text="one\n")["fields"]
    assert not dashboard.post("actions/save", **first, text="two\n")["problem"]
    repo.write({"specs/new.md": b"\xef\xbb\xbfby hand\r\n"})

    assert "nothing was saved" in dashboard.post("actions/save", **first, text="three\n")["problem"]

    page = dashboard.page("/spec?path=specs/new.md")
    assert ">\nby hand\r\n</textarea>" in page
    version = page.partition('name="version" value="')[2].partition('"')[0]
    dashboard.post("actions/save", path="specs/new.md", version=version, text="by hand\nmore\n")
    assert (repo.path / "specs/new.md").read_bytes() == b"\xef\xbb\xbfby hand\r\nmore\r\n"


def test_a_malformed_spec_is_saved_and_not_run(dashboard, repo):
    text = SPEC.replace("add(1204, 37)", "add(1204")

    answer = dashboard.post("actions/run", path="broken.md", text=text)

    assert "line 12: the example is not valid Python" in answer["problem"]
    assert (answer["go"], (repo.path / "broken.md").read_text()) == ("", text)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (b"[", "not a JSON object"),
        (b'{"run_id": "\\ud800"}', "valid text"),
        (b"{}", "run_id: Field required"),
        (b'{"run_id": "a", "attempts": "-1"}', "attempts: Input should be greater"),
        (b'{"run_id": "nothing"}', "there is no run 'nothing'"),
    ],
)
def test_bad_input_is_named_in_one_line(dashboard, body, problem):
    answer = dashboard.http.post("/api/actions/resume", content=body)

    assert (answer.status_code, problem in answer.json()["problem"]) == (400, True)


def test_a_merge_is_of_the_branch_that_was_shown_and_says_when_it_is_unverified(
    dashboard, devfarm, repo
):
    repo.commit({"prose.md": "Write `calculator.py`."})
    devfarm.model.script("coder", reply(RIGHT))
    run = devfarm("run", "prose.md", *DIRECT, "--json").json
    form = {"run_id": run["run_id"], "branch": run["branch"], "into": "main"}

    assert "Give checks that decide it" in dashboard.page(f"/runs/{run['run_id']}")
    assert "is unverified" in dashboard.post("actions/merge", **form)["problem"]
    stale = form | {"branch": "agent/earlier", "unverified": "true"}
    assert "no longer the run's branch" in dashboard.post("actions/merge", **stale)["problem"]
    assert not (repo.path / "calculator.py").exists()
    assert "Merged" in dashboard.post("actions/merge", **form, unverified="true")["said"]


def test_a_merge_goes_only_into_the_branch_that_its_button_names(dashboard, devfarm, repo):
    repo.commit({"double.md": DOUBLE})
    devfarm.model.script("coder", double())
    run = devfarm("run", "double.md", *DIRECT, "--json").json
    form = {"run_id": run["run_id"], "branch": run["branch"]}

    with dashboard.http.stream("GET", f"/api/pages/runs/{run['run_id']}") as response:
        pages = (line for line in response.iter_lines() if line.startswith("data: "))
        assert "Merge into main" in next(pages)
        repo.git("switch", "--create", "other")
        assert "Merge into other" in next(pages)

    assert "nothing was merged" in dashboard.post("actions/merge", **form, into="main")["problem"]
    assert not (repo.path / "double.py").exists()
    said = dashboard.post("actions/merge", **form, into="other", with_checks="on")["said"]
    assert "into other" in said
    assert "double(21)" in (repo.path / "test_double_examples.py").read_text()
    repo.git("switch", "main")


def test_a_run_that_only_verifies_a_patch_has_every_tab_and_no_button(dashboard, devfarm, repo):
    patch = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+NEW = 1\n"
    repo.write({"new.patch": patch, "double.md": DOUBLE})
    run = devfarm("verify", "double.md", "--patch", "new.patch", "--review", "off", "--json")
    run_id = run.json["run_id"]

    for tab in ("", "/changes", "/layers", "/log"):
        page = dashboard.page(f"/runs/{run_id}{tab}")
        assert "Write: skipped. Verify: failed." in page
        assert "<button" not in page
    assert "NEW" in dashboard.post("parts/diff", run_id=run_id)["html"]


def test_the_list_is_filtered_and_paged(dashboard, devfarm, repo, monkeypatch):
    repo.commit({"zq.md": "# Größe zq\n\nWrite `size.py`."})
    devfarm.model.script("coder", "No code.")
    run, newer = devfarm("run", "zq.md", "zq.md", *DIRECT, "--attempts", 1, "--json").json

    def is_listed(query):
        return run["run_id"] in dashboard.page(f"/?{query}").partition("<table")[2]

    assert is_listed("outcome=failed&search=ZQ.md+GRÖSSE")
    assert is_listed(f"search={run['run_id'][:8]}&before=2999-01-01T00:00:00Z")
    for query in ("outcome=passed", "outcome=running", "search=zq+%25"):
        assert not is_listed(query)

    monkeypatch.setenv("DEVFARM_HOME", str(devfarm.home))
    monkeypatch.setattr(run_list, "PAGE_LENGTH", 1)
    before = ""
    for expected in (newer, run):
        with Visit(repo.path, {"search": "größe zq", "before": before}) as visit:
            page = run_list.runs(visit).facts
        assert [each.run_id for each in page["runs"]] == [expected["run_id"]]
        before = page["older"]
    assert not before


@pytest.mark.parametrize("time", ["soon", "0001-01-01T00:00:00%2B05:00", "9999-12-31T23:00-05:00"])
def test_a_time_that_cannot_be_is_named(dashboard, time):
    assert "before: Input should be" in dashboard.page(f"/?before={time}")


def test_a_port_that_is_taken_is_named(dashboard, devfarm):
    done = devfarm("dashboard", "--port", dashboard.url.rpartition(":")[2])

    assert done.status == 2
    assert done.stderr.endswith("(Address already in use); choose another with --port\n")
