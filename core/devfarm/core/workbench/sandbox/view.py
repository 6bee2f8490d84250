"""All that a job is given of the host: files and environment."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.core.workbench.sandbox.job import Job
from devfarm.core.workbench.sandbox.supervisor.plan import USER_NAME

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# Not all of /usr or /etc: projects live in /usr/src, and keys in /etc.
_RUNTIME = {
    "/": "bin sbin lib lib32 lib64",
    "/usr": "bin sbin lib lib32 lib64 libexec share include",
    "/usr/local": "bin lib lib64 libexec share include",
    # Under Landlock the rest are present but unreadable, which pip and mimetypes do not expect.
    "/etc": "alternatives ld.so.cache ssl/openssl.cnf os-release lsb-release debian_version "
    "mime.types apache2/mime.types httpd/conf/mime.types services protocols",
}
_NETWORK = {
    "/etc": "resolv.conf hosts nsswitch.conf gai.conf ssl/certs ssl/cert.pem "
    "ca-certificates/extracted pki/tls/certs pki/tls/cert.pem pki/ca-trust/extracted"
}


@dataclass(frozen=True)
class View:
    readable: list[Path]
    writable: list[Path]
    hidden: list[Path]  # real paths, each of which would otherwise be readable
    scratch: Path  # the supervisor makes and removes it, so that it goes even if we are killed
    env: dict[str, str]


def view_for(job: Job) -> View:
    for path in (job.tree, *job.readable, *job.writable):
        if not path.exists():
            raise CannotRunError(f"the sandbox was to be given {path}, which does not exist")
    system = system_folders() + (present(_NETWORK) if job.network else [])
    scratch = Path(tempfile.gettempdir()).resolve() / f"devfarm-job-{secrets.token_hex(6)}"
    fixed_env = {
        "PATH": SYSTEM_PATH,
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "USER": USER_NAME,
        "LOGNAME": USER_NAME,
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",  # git stops if /etc/gitconfig is present but unreadable
    }
    readable = [path.absolute() for path in (*system, *job.readable)]
    return View(
        readable=readable,
        writable=[path.absolute() for path in (job.tree, *job.writable, scratch)],
        hidden=_within(job.hidden, readable),
        scratch=scratch,
        env={**fixed_env, **job.env},
    )


def system_folders() -> list[Path]:
    return present(_RUNTIME)


def _within(hidden: Sequence[Path], readable: Sequence[Path]) -> list[Path]:
    is_shown = {path.resolve(): False for path in hidden if os.path.exists(path)}  # noqa: PTH110
    is_shown |= {path.resolve(): True for path in readable}
    return [
        path
        for path, shown in is_shown.items()
        if not shown and next((is_shown[each] for each in path.parents if each in is_shown), False)
    ]


def present(names_by_folder: dict[str, str]) -> list[Path]:
    return [
        path
        for folder, names in names_by_folder.items()
        for name in names.split()
        if (path := Path(folder, name)).exists()
    ]
