"""The dashboard as a person uses it: in Chromium, against a farm of real processes."""

import getpass
import html
import re

import pytest
from playwright.sync_api import expect

from tests.calculator import (
    PLAN,
    PROSE_SPEC,
    RIGHT,
    SPEC,
    WRONG,
    checks,
    reply,
    review,
)
from tests.dashboard import PATIENCE_SECONDS, Dashboard, chromium
from tests.farm import DIRECT, wait_for
from tests.improving import DOUBLE, MAGNITUDE, RULE, double, editors, worker
from tests.scripted_model import Hang

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """It fails the test on a script's error, a breach of the policy, or a request to elsewhere."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        yield page
    assert faults == []


@pytest.fixture
def dashboard(devfarm, tab):
    with Dashboard(devfarm) as started:
        tab.goto(started.link)
        expect(tab.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
        yield started


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).click()


def start(devfarm, *arguments):
    return devfarm("run", *arguments, "--detach", "--json").json["run_id"]


def test_a_spec_is_written_fails_once_passes_is_read_and_is_merged(devfarm, repo, dashboard, tab):
    repo.commit({"README.md": "A calculator."})
    devfarm.model.script("coder", reply(WRONG), second := Hang(reply(RIGHT)))
    devfarm.model.script("reviewer", review(0.9, "It is plain."))
    tab.reload()
    expect(tab.locator(".health .badge")).to_have_text(["not ready", "ready", "ready"])
    expect(tab.locator(".health")).to_contain_text("devfarm models pull planner")
    follow(tab, "Spec")
    expect(tab.locator(".passage.sealed")).to_contain_text("'hello-world'")

    tab.get_by_label("The spec").fill(SPEC.replace("add(1204, 37)", "add(1204, 37"))
    tab.get_by_role("button", name="line 12: the example is not valid Python").click()
    tab.keyboard.type(">>> add(1204, 37)")
    expect(tab.locator("#preview")).to_contain_text("Sealed: 1 block of checks")
    expect(tab.locator(".passage.public")).to_contain_text("Dividing by zero")
    expect(tab.locator(".passage.public")).not_to_contain_text("1204")
    tab.get_by_label("Path").fill("specs/calculator.md")
    tab.get_by_label("Plan").select_option("direct")
    tab.get_by_label("The spec").press("Control+Enter")

    first = tab.locator("#attempt-1")
    expect(first.locator("summary").first).to_contain_text("Hints for the worker: wrong results")
    expect(first.locator("tr.failed td")).to_have_text(
        ["failed", "divide(7, 2)", "3.5", "3", "sealed, user"]
    )
    expect(first.locator(".spent")).to_have_text(re.compile(r"\d s · [1-9][\d,]+ tokens · \$0.00"))
    expect(tab.locator(".stage.current text")).to_have_text(["Write", "attempt 2"])
    assert (repo.path / "specs/calculator.md").read_text() == SPEC

    second.release()
    expect(tab.locator("#standing")).to_have_text("passed")
    expect(tab.locator("#attempt-2")).to_contain_text("It is plain.")
    follow(tab, "What each layer saw")
    expect(tab.locator("#saw-verification")).to_contain_text("add(1204, 37)")
    expect(tab.locator("#saw-execution")).to_contain_text("HINT_WRONG_RESULTS")
    expect(tab.locator("#saw-execution")).not_to_contain_text("add(1204, 37)")
    sights = tab.get_by_role("row", name="Sealed checks").locator("td")
    expect(sights).to_have_text(["no field", "no field", "seen"])
    follow(tab, "Changes")
    expect(tab.locator(".added code")).to_have_text(RIGHT.splitlines())
    expect(tab.locator(".added .k").first).to_have_text("def")

    press(tab, "Merge into main")
    expect(tab.locator("#merged")).to_have_text("Merged into main")
    assert (repo.path / "calculator.py").read_text() == RIGHT


def test_the_list_follows_a_run_that_is_cancelled_and_resumed(devfarm, repo, dashboard, tab):
    repo.commit({"sums.md": SPEC.replace("Feature: Calculator", "Größere Summen")})
    devfarm.model.script("coder", Hang(), reply(RIGHT))
    tab.keyboard.press("/")
    tab.keyboard.type("GRÖSSERE sums")
    expect(tab.locator(".empty")).to_contain_text("No run matches")

    start(devfarm, "sums.md", *DIRECT)
    expect(tab.locator("#runs .badge")).to_have_text(["running"])
    expect(tab.get_by_label("Search runs")).to_be_focused()
    follow(tab, "Größere Summen")
    wait_for(lambda: devfarm.model.requests("coder"), PATIENCE_SECONDS)
    press(tab, "Cancel")
    expect(tab.locator(".now")).to_have_text("the run was cancelled")
    press(tab, "Resume")
    expect(tab.locator("#standing")).to_have_text("passed")


def test_a_disputed_check_is_corrected_and_the_run_goes_on(devfarm, repo, dashboard, tab):
    repo.commit({"calculator.md": PROSE_SPEC})
    devfarm.model.script("planner", PLAN, checks({"divide(7, 2)": "3", "add(1, 2)": "3"}))
    devfarm.model.script("coder", reply(RIGHT), reply(RIGHT.replace("a + b", "b + a")))
    run_id = start(devfarm, "calculator.md", "--review", "off", "--attempts", 2)
    tab.goto(f"{dashboard.url}/runs/{run_id}")

    expect(tab.locator("#standing")).to_have_text("needs review")
    expect(tab.get_by_role("button", name="Merge unverified into main")).to_be_visible()
    expect(tab.get_by_label("The right result")).to_have_value("3.5")
    tab.get_by_label("Correct it").check()
    press(tab, "Settle and go on")

    expect(tab.locator("#standing")).to_have_text("passed")


def test_a_disputed_check_is_upheld_and_the_worker_tries_again(devfarm, repo, dashboard, tab):
    repo.commit({"calculator.md": PROSE_SPEC})
    devfarm.model.script("planner", PLAN, checks({"divide(7, 2)": "3.5", "add(1, 2)": "3"}))
    agreeing = reply(WRONG), reply(WRONG.replace("a + b", "b + a"))
    devfarm.model.script("coder", *agreeing, reply(RIGHT))
    run_id = start(devfarm, "calculator.md", "--review", "off", "--attempts", 2)
    tab.goto(f"{dashboard.url}/runs/{run_id}")

    tab.get_by_label("Uphold").check()
    press(tab, "Settle and go on")

    expect(tab.locator("#standing")).to_have_text("passed")
    expect(tab.locator(".attempt > summary .badge")).to_have_text(
        ["rejected", "rejected", "accepted"]
    )


def test_a_page_outlives_a_reconciler_without_being_loaded_again(devfarm, repo, dashboard, tab):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", lost := Hang(), then := Hang(reply(RIGHT)))
    tab.goto(f"{dashboard.url}/runs/{start(devfarm, 'calculator.md', *DIRECT)}")
    expect(tab.locator(".now")).to_contain_text("attempt 1: writing")
    tab.evaluate("window.isFirstLoad = true")
    assert lost.reached.wait(PATIENCE_SECONDS)

    (reconciler,) = (p for p in devfarm.processes() if "devfarm.reconciler" in p.cmdline())
    # Its supervisor would bring it back before the page had noticed.
    supervisor = reconciler.parent()
    supervisor.suspend()
    try:
        reconciler.kill()
        expect(tab.get_by_role("alert")).to_contain_text("does not answer")
        expect(tab.locator("#standing")).to_have_text("running")
    finally:
        supervisor.resume()
    then.release()

    expect(tab.locator("#standing")).to_have_text("passed")
    expect(tab.get_by_role("alert")).to_be_hidden()
    assert tab.evaluate("window.isFirstLoad")


def test_markup_in_whatever_a_user_or_a_model_wrote_is_shown_as_text(devfarm, repo, dashboard, tab):
    def marked(place):
        return f"{place}:{MARKUP}"

    def shows(*places):
        for place in places:
            expect(tab.locator("main")).to_contain_text(marked(place))
        assert tab.locator("main script, main img").count() == 0

    path, target = f"{marked('path')}.md", "<img src=x onerror=alert(3)>.txt"
    spec = (
        f"# {html.escape(marked('title'))}\n\nWrite `say.py`. </textarea>{marked('prose')}\n\n"
        f"## Acceptance\n\n- `{marked('criterion')}`\n\n```pycon\n>>> from say import say\n"
        f">>> say({marked('probe')!r})\n{marked('expected')!r}\n```\n"
    )
    repo.commit({path: spec, target: ""})
    code = "def say(text):\n    return {!r}\n".format
    devfarm.model.script(
        "coder", reply(code(marked("actual")), "say.py"), reply(code(marked("expected")), "say.py")
    )
    reviewer = marked("model").replace(" ", "/")
    devfarm.model.script(reviewer, review(0.9, marked("review")))
    devfarm("run", path, "--plan", "direct", DEVFARM_VERIFICATION_MODEL=f"ollama:{reviewer}")

    tab.get_by_label("Search runs").fill(marked("title"))
    shows("title", "path")
    tab.reload()
    expect(tab.get_by_label("Search runs")).to_have_value(marked("title"))
    follow(tab, marked("title"))
    expect(tab.locator(".facts")).to_contain_text(reviewer)
    expect(tab.locator(".added").last).to_contain_text(marked("expected"))
    shows("title", "path", "probe", "expected", "actual", "review")
    follow(tab, "What each layer saw")
    expect(tab.locator("#saw-execution")).to_contain_text(target)
    shows("prose", "criterion", "probe", "actual")
    follow(tab, "Log")
    expect(tab.locator(".log")).to_be_visible()
    shows("review")
    follow(tab, "Attempts")
    follow(tab, path)
    expect(tab.get_by_label("The spec")).to_have_value(spec)
    expect(tab.locator("#preview")).to_contain_text(marked("criterion"))
    shows("path", "prose")
    tab.get_by_label("Path").fill(marked("refused"))
    press(tab, "Save")
    expect(tab.get_by_role("status")).to_contain_text(marked("refused"))


def test_a_proposal_is_approved_and_rolled_back(private_devfarm, repo, tab):
    devfarm = private_devfarm
    devfarm.env["DEVFARM_EDITOR_MODEL"] = "ollama:editor"
    repo.commit({"size.md": MAGNITUDE})
    devfarm.model.script("coder", worker())
    devfarm.model.script("editor", editors(rule=f"{RULE} {MARKUP}"))
    with Dashboard(devfarm) as dashboard:
        tab.goto(dashboard.link)
        expect(tab.locator(".empty")).to_contain_text("No runs yet")
        follow(tab, "Proposals")
        expect(tab.locator(".empty")).to_contain_text("No proposals")
        assert devfarm("run", "size.md", *DIRECT, "--attempts", 1).status == 1
        found = devfarm("improve", "--repeats", 2, "--label", f"size.md={MARKUP}", "--json").json

        follow(tab, found["run_id"])
        expect(tab.locator(".added").last).to_contain_text(f"{RULE} {MARKUP}")
        expect(tab.get_by_role("row", name="size.md")).to_contain_text(MARKUP)
        expect(tab.locator("#card")).to_contain_text("It forgot <b>signs</b>.")
        press(tab, "Approve")
        expect(tab.locator("#standing")).to_have_text("approved")
        expect(tab.locator(".facts")).to_contain_text(f"by {getpass.getuser()}")
        assert devfarm("run", "size.md", *DIRECT, "--attempts", 1).status == 0

        follow(tab, "Trends")
        expect(tab.locator(".bars").first.get_by_role("row")).to_have_text(
            [re.compile(r"Harness 1\s+0%\s+1 run"), re.compile(r"Harness 2\s+100%\s+1 run")]
        )
        tab.go_back()
        tab.once("dialog", lambda question: question.accept())
        press(tab, "Roll back")
        expect(tab.get_by_role("status")).to_contain_text("New runs use harness 1.")


def test_without_the_link_a_browser_sees_nothing_and_no_cookie_holds_the_token(devfarm, tab):
    with Dashboard(devfarm) as dashboard:
        tab.goto(dashboard.url)
        expect(tab.get_by_role("alert")).to_contain_text("open the link")
        expect(tab.get_by_role("heading")).to_have_count(0)

        tab.goto(dashboard.link)
        expect(tab.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
        assert dashboard.token not in tab.evaluate("location.href")
        assert tab.context.cookies() == []
    expect(tab.get_by_role("alert")).to_contain_text("the dashboard does not answer")


def test_on_a_teams_farm_only_ones_own_run_can_be_merged(team, repo, tab):
    # One folder for both, as two laptops may have the same path.
    ada, bob = team.laptop("ada", repo), team.laptop("bob", repo)
    repo.commit({"double.md": DOUBLE})
    team.model.script("coder", lambda _: double())
    bobs = bob("run", "double.md", *DIRECT, "--json").json
    with Dashboard(ada) as dashboard:
        tab.goto(dashboard.link)
        expect(tab.locator("#runs").get_by_role("cell", name="bob", exact=True)).to_be_visible()
        follow(tab, "Double")
        expect(tab.locator(".heading")).to_contain_text("to merge")
        assert tab.locator("main button, main a[href^='/spec']").count() == 0
        form = {"run_id": bobs["run_id"], "branch": bobs["branch"], "into": "main"}
        assert "only bob has the branch" in dashboard.post("actions/merge", **form)["problem"]
        assert not (repo.path / "double.py").exists()

        follow(tab, "Spec")
        expect(tab.locator(".passage.sealed")).to_be_visible()
        tab.get_by_label("Path").fill("double.md")
        tab.keyboard.press("Enter")
        expect(tab.get_by_label("The spec")).to_have_value(DOUBLE)
        tab.get_by_label("Plan").select_option("direct")
        tab.get_by_label("Review").select_option("off")
        press(tab, "Save and run")
        press(tab, "Merge into main")
        expect(tab.locator("#merged")).to_have_text("Merged into main")
