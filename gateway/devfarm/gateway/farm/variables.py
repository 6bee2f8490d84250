"""The environment variables that each of a farm's processes is given. No key is among them."""

import os
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

_OF_EVERY_PROCESS = (
    "PATH HOME USER LOGNAME LANG LC_* TZ TMPDIR TEMP TMP XDG_* LD_LIBRARY_PATH PYTHON* GRPC_* "
    "GIT_EXEC_PATH"
)
_TO_REACH_OUT = "*_PROXY SSL_CERT_* *_CA_BUNDLE"
_TO_CALL_MODELS = f"{_TO_REACH_OUT} OPENAI_ORG_ID OPENAI_PROJECT_ID OPENAI_CUSTOM_HEADERS"
# The package indexes, and what compilers and their version managers need to be found.
_TO_RUN_CODE = (
    f"{_TO_CALL_MODELS} PIP_* NPM_CONFIG_* NODE_EXTRA_CA_CERTS CARGO_HOME RUSTUP_* CONDA_* "
    "GOROOT GOPATH GOMODCACHE GOENV GOFLAGS GOPROXY GOPRIVATE GONO* GOSUMDB GOINSECURE "
    "ASDF_* MISE_*_DIR MISE_*_VERSION NVM_* VOLTA_HOME FNM_* PYENV_* NODENV_* GOENV_* "
    "NETRC RATTLER_*"
)
_OWN = {
    "reconciler": "PG* KRB5* SSL_CERT_*",
    "planning": _TO_CALL_MODELS,
    "execution": _TO_RUN_CODE,
    "verification": _TO_RUN_CODE,
    "optimization": "",
    "editor": _TO_CALL_MODELS,
}


def common_variables() -> dict[str, str]:
    return _matching(_OF_EVERY_PROCESS)


def own_variables(process: str) -> dict[str, str]:
    named = _named_by_npm() if _OWN[process] == _TO_RUN_CODE else []
    return _matching(" ".join([_OWN[process], *named]))


def _matching(patterns: str) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), each) for each in patterns.upper().split())
    }


def _named_by_npm() -> list[str]:
    """Its settings may take a registry's token from any variable."""
    files = [Path(next(iter(_matching("NPM_CONFIG_USERCONFIG").values()), Path.home() / ".npmrc"))]
    if node := shutil.which("node"):
        files.append(Path(node).resolve().parent.parent / "etc/npmrc")
    readable = (file for file in files if os.access(file, os.R_OK) and file.is_file())
    text = "\n".join(file.read_text("utf-8", "replace") for file in readable)
    return re.findall(r"\$\{?(\w+)", text)
