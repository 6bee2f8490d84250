"""Lock files as constraints for pip, which knows the user's index where uv and Poetry would not."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from devfarm.core.errors import CannotRunError
from devfarm.core.workbench.environments.tables import strings, table, tables, toml_table

LOCK_FILES = ("uv.lock", "poetry.lock")

# These are installed from where they lie, if at all.
_LOCAL = {"editable", "virtual", "directory", "path", "file"}


def locked_versions(lock: str) -> Iterator[str]:
    if not (settings := toml_table(lock)):
        raise CannotRunError("uv.lock or poetry.lock is not valid TOML; lock the packages again")
    packages = tables(settings.get("package"))
    versions = Counter(package.get("name") for package in packages)
    for package in packages:
        name, source = package.get("name"), table(package, "source")
        if _LOCAL & {*source, source.get("type")}:
            continue
        url = _url(source)
        pin = f"{name} @ {url}" if url else f"{name}=={package.get('version')}"
        marker = _marker(package) if versions[name] > 1 else ""
        yield f"{pin} ; {marker}" if marker else pin


def poetry_requirement(name: str, wanted: dict[str, Any]) -> str:
    extras = ",".join(strings(wanted.get("extras")))
    platform = f"sys_platform == '{wanted['platform']}'" if "platform" in wanted else ""
    conditions = (wanted.get("markers"), platform, _python_marker(str(wanted.get("python", ""))))
    marker = " and ".join(f"({each})" for each in conditions if each)
    return name.lstrip("-") + (f"[{extras}]" if extras else "") + (f" ; {marker}" if marker else "")


def _url(source: dict[str, Any]) -> str:
    if "git" in source:
        address, _, commit = str(source["git"]).partition("#")
        folder = re.search(r"[?&](subdirectory=[^&]*)", address)
        return f"git+{address.partition('?')[0]}@{commit}" + (f"#{folder[1]}" if folder else "")
    if source.get("type") == "git":
        within = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        return f"git+{source.get('url')}@{source.get('resolved_reference')}{within}"
    return str(source.get("url", "")) if source.get("type", "url") == "url" else ""


def _marker(package: dict[str, Any]) -> str:
    """Where this one of a package's several versions applies."""
    stated = package.get("markers")
    markers = strings(
        [*strings(package.get("resolution-markers")), stated, *table(stated).values()]
    )
    either = " or ".join(f"({each})" for each in markers)
    return either or _python_marker(str(package.get("python-versions", "")))


def _python_marker(versions: str) -> str:
    """From Poetry's notation, such as `^3.8` or `>=3.8,<3.11 || 3.13`."""
    operators = {"^": ">=", "~": "~=", "": "=="}
    choices = (re.findall(r"([<>=!~^]*) *(\d+(?:\.\d+)?)", each) for each in versions.split("||"))
    return " or ".join(
        " and ".join(f"python_version {operators.get(how, how)} '{it}'" for how, it in conditions)
        for conditions in choices
        if conditions
    )
