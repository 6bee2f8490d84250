import asyncio
import subprocess
import threading

import httpx

from devfarm.gateway.dashboard.app import ACTIONS, PAGES, make_app
from devfarm.gateway.farm.client import Client
from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT


def test_neither_git_nor_the_farm_is_waited_for_on_the_event_loop(devfarm, repo, monkeypatch):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    run = devfarm("run", "calculator.md", *DIRECT, "--json").json
    monkeypatch.setenv("DEVFARM_HOME", str(devfarm.home))
    threads = {"run": set(), "call": set()}

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*arguments, **options):
            threads[name].add(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    async def visit(method, address, **fields):
        stopping = iter([False, True])
        transport = httpx.ASGITransport(make_app("key", repo.path, lambda: next(stopping)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            headers = {"authorization": "Bearer key"}
            answer = await http.request(method, f"/api{address}", json=fields, headers=headers)
        assert answer.status_code == 200, answer.text

    async def visit_all():
        await asyncio.gather(*(visit("GET", f"/pages{path.format(**run)}") for path in PAGES))
        await visit("POST", "/parts/diff", run_id=run["run_id"])
        await visit("POST", "/actions/save", path="new.md", text=SPEC)
        await visit(
            "POST", "/actions/merge", run_id=run["run_id"], branch=run["branch"], into="main"
        )

    watch(subprocess, "run")
    watch(Client, "call")
    asyncio.run(visit_all())

    assert all(threads.values())
    assert threading.current_thread() not in threads["run"] | threads["call"]


def test_a_fault_of_the_dashboards_own_is_told_and_logged_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(PAGES, "/", lambda _: 1 / 0)
    monkeypatch.setitem(ACTIONS, "/save", lambda _: 1 / 0)
    stopping = iter([False, False, True])
    transport = httpx.ASGITransport(make_app("key", tmp_path, lambda: next(stopping)))

    async def visit():
        options = {"base_url": "http://localhost/api", "headers": {"authorization": "Bearer key"}}
        async with httpx.AsyncClient(transport=transport, **options) as http:
            return await http.get("/pages/"), await http.post("/actions/save", json={})

    page, action = asyncio.run(visit())

    told = "the dashboard failed (ZeroDivisionError)"
    assert page.text.count(f'event: outage\ndata: "{told}') == 2
    assert (action.status_code, told in action.json()["problem"]) == (500, True)
    assert sum(bool(record.exc_info) for record in caplog.records) == 2
