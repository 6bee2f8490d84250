"""The real `devfarm dashboard`, and a real Chromium to look at it with."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import httpx
from playwright.sync_api import sync_playwright

PATIENCE_SECONDS = 300

_OFF_THE_NETWORK = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Dashboard:
    def __init__(self, farm):
        self.process = farm.start("dashboard", "--port", 0)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        self.url, _, self.token = self.link.partition("/#token=")
        self.http = httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {self.token}"},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        assert "Traceback" not in (said := self.process.communicate()[1]), said

    def post(self, address, /, **fields):
        return self.http.post(f"/api/{address}", json=fields).json()

    def page(self, address):
        """The first event of a page's stream: its HTML, or the cause of an outage."""
        with self.http.stream("GET", f"/api/pages{address}") as response:
            data = next(line for line in response.iter_lines() if line.startswith("data: "))
        return json.loads(data.removeprefix("data: "))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=_installed_chromium(),
            args=_OFF_THE_NETWORK,
            timeout=PATIENCE_SECONDS * 1000,
        )


def _installed_chromium():
    if not shutil.which("chromium"):
        assert os.geteuid() == 0, "this needs `chromium` on PATH: sudo apt-get install chromium"
        apt = ["apt-get", "--quiet", "-o", "Acquire::Retries=3", "-o", "DPkg::Lock::Timeout=600"]
        # A source that is down matters only if the install fails.
        subprocess.run([*apt, "update", "--allow-releaseinfo-change"])
        subprocess.run(
            [*apt, "install", "--yes", "--no-install-recommends", "chromium"],
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            check=True,
        )
    return shutil.which("chromium")
