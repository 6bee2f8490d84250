"""The user's settings for reaching package indexes, and none of their other settings."""

import ast
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from devfarm.core.workbench.environments.node import Node

_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_PIP = re.compile(
    r"(?m)^(global|install|:env:)\.((?:extra-)?index-url|no-index|find-links|trusted-host|cert"
    r"|proxy|(?:default-)?timeout|retries)=(.*)$"
)
_NPM = re.compile(
    r"(@.*:)?registry|//.*:(_auth|_authToken|username|_password)|cafile|(https-|no)?proxy"
    r"|always-auth|strict-ssl|fetch-retries"
)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")


@dataclass(frozen=True)
class Indexes:
    variables: dict[str, str]
    npm_settings: dict[str, str]

    @property
    def readable(self) -> list[Path]:
        """The certificates and the folders of wheels that the settings name."""
        values = [*self.variables.values(), self.npm_settings.get("cafile", "")]
        words = (word for value in values for word in (value, *re.split(r"[\s,|]+", value)))
        paths = (unquote(word[7:]) if word.startswith("file://") else word for word in words)
        named = [Path(path) for path in paths if path.startswith("/")]
        # A mirror on disk keeps its files beside its index.
        mirrors = (path.parent for path in named if path.name == "simple")
        named += [mirror / name for mirror in mirrors for name in ("packages", "files")]
        return [path for path in named if os.access(path, os.R_OK)]

    def redacted(self, text: str) -> str:
        values = " ".join([*self.variables.values(), *self.npm_settings.values()])
        users = _USER_IN_URL.findall(values)
        secrets = {user.partition(":")[2] or user for user in users}
        secrets |= {value for name, value in self.npm_settings.items() if ":_" in name}
        text = _USER_IN_URL.sub("***", text)
        for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def users_indexes(node: Node | None) -> Indexes:
    names = (*_CERTIFICATES, *_PROXIES, *map(str.upper, _PROXIES))
    variables = {name: os.environ[name] for name in names if name in os.environ}
    npm = _npm_settings(node) if node else {}
    return Indexes(variables | _pip_variables() | _yarn_variables(npm, variables), npm)


def _yarn_variables(npm: dict[str, str], variables: dict[str, str]) -> dict[str, str]:
    """Yarn 2 and later read neither npm's settings nor the usual variables."""
    registry = npm.get("registry", "")
    key = f"{registry.partition(':')[2].rstrip('/')}/:"
    token, ident = npm.get(f"{key}_authToken"), npm.get(f"{key}_auth")
    proxies = {name.lower(): value for name, value in variables.items()}
    settings = {
        "NPM_REGISTRY_SERVER": registry.rstrip("/"),
        "NPM_AUTH_TOKEN": token,
        "NPM_AUTH_IDENT": ident,
        "NPM_ALWAYS_AUTH": (token or ident) and "true",
        "UNSAFE_HTTP_WHITELIST": registry.startswith("http:") and urlsplit(registry).hostname,
        "HTTPS_PROXY": npm.get("https-proxy") or proxies.get("https_proxy"),
    }
    return {f"YARN_{name}": value for name, value in settings.items() if value}


def _pip_variables() -> dict[str, str]:
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    listed = subprocess.run(command, capture_output=True, text=True).stdout
    by_rank = sorted(
        _PIP.findall(listed), key=lambda row: ("global", "install", ":env:").index(row[0])
    )
    return {
        f"PIP_{name.upper().replace('-', '_')}": ast.literal_eval(value)
        for _, name, value in by_rank
    }


def _npm_settings(node: Node) -> dict[str, str]:
    """From the files, since npm will not tell its tokens."""
    variables = {
        name[11:].lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_")
    }
    files = [node.prefix / "etc/npmrc", Path(variables.get("userconfig") or Path.home() / ".npmrc")]
    text = "\n".join(file.read_text("utf-8-sig", "replace") for file in files if file.is_file())
    lines = re.findall(r"""(?m)^[ \t]*([^\s=;#]+)[ \t]*=[ \t]*["']?(.*?)["']?\s*$""", text)
    settings = {name: os.path.expandvars(value) for name, value in lines} | variables
    return {name: value for name, value in settings.items() if _NPM.fullmatch(name)}
