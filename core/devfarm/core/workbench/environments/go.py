"""Go for the sandbox: the toolchain, the project's modules, and a warm build cache."""

import asyncio
import json
import os
import posixpath
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.core.programs import cache_folder
from devfarm.core.scratch import scratch_folder
from devfarm.core.text import one_line
from devfarm.core.workbench.environments import compilers
from devfarm.core.workbench.environments.cache import FolderCache
from devfarm.core.workbench.environments.compilers import Downloads
from devfarm.core.workbench.environments.installer import Installer
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.toolchains import answer_of
from devfarm.core.workbench.environments.workshop import Workshop
from devfarm.core.workbench.furnishing import mirror
from devfarm.core.workbench.runtime import Runtime
from devfarm.core.workbench.sandbox import Job, Limits, Sandbox

_PROXY_SETTINGS = ("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
_KEPT_BUILD_CACHES = 3
_FAR_FUTURE = 2**32
_WARMING_LIMITS = Limits(seconds=1800, memory_bytes=8 << 30, disk_bytes=compilers.BUILD_BYTES)
# By way of a test, since `go test` also needs what `go vet` has learnt of each package.
_WARM = r"""
go mod init warm
{ echo 'package warm'; go list std | grep -vE 'internal|^vendor/|^runtime/|^plugin$' |
  sed 's/.*/import _ "&"/'; } > warm_test.go
go test .
"""


@dataclass(frozen=True)
class Go:
    root: Path
    version: tuple[int, ...]
    module_cache: Path
    proxy_settings: dict[str, str]

    def runtime(self) -> Runtime:
        # Debian keeps a part elsewhere, behind links.
        parts = [
            path for name in ("bin", "pkg", "src", "lib") if (path := self.root / name).exists()
        ]
        variables = {"GOROOT": str(self.root), "GOTOOLCHAIN": "local"}
        if compilers.has_c_compiler():
            variables |= {"CGO_ENABLED": "1", "CC": "cc", "CXX": "c++"}
        return Runtime((self.root / "bin",), (self.root, *parts), variables)


async def go_runtime(shop: Workshop) -> Runtime:
    go = await asyncio.to_thread(_find_go, shop)
    if not go:
        return Runtime()
    toolchain = go.runtime()
    shop.tools += toolchain
    modules = await _modules(shop, go)
    built = await shop.stack.enter_async_context(
        # It holds nothing of any project, so all of the user's farms and layers share it.
        FolderCache(cache_folder() / "go-build", _KEPT_BUILD_CACHES).held(
            (go.version, toolchain.variables), lambda folder: _warm(shop.sandbox, toolchain, folder)
        )
    )
    variables = {
        "GOMODCACHE": str(modules),
        "GOPROXY": "off",
        "GOSUMDB": "off",
        "GOFLAGS": f"-p={compilers.PARALLEL_BUILDS}",
    }
    return Runtime(
        readable=(modules, built),
        variables=variables,
        caches={"GOCACHE": built / "links"},
        build_bytes=compilers.BUILD_BYTES,
    )


def _find_go(shop: Workshop) -> Go | None:
    is_needed, manifests = "go" in shop.wanted.languages, shop.manifests.named("go.mod")
    if not manifests and not is_needed:
        return None
    stated = re.findall(r"(?m)^go +(\S+)", "\n".join(manifests.values()))
    go = _described(compilers.users_program(shop, "go"))
    if go and go.version >= max(map(_numbers, stated), default=()):
        return go
    fetched = compilers.fetched_program("go", "go-nocgo", is_needed=is_needed and not go)
    return max(filter(None, [go, _described(fetched)]), key=lambda g: g.version, default=None)


def _described(program: str | None) -> Go | None:
    names = ("GOROOT", "GOVERSION", "GOMODCACHE", *_PROXY_SETTINGS)
    if not (answer := answer_of(program, "env", "-json", *names)):
        return None
    facts = json.loads(answer)
    return Go(
        Path(facts["GOROOT"]).resolve(),
        _numbers(facts["GOVERSION"]),
        Path(facts["GOMODCACHE"]),
        {name: facts[name] for name in _PROXY_SETTINGS},
    )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


async def _warm(sandbox: Sandbox, toolchain: Runtime, entry: Path) -> None:
    folder = entry / "files"
    folder.mkdir()
    variables = {**toolchain.variables, "PATH": toolchain.path, "GOCACHE": str(folder)}
    with scratch_folder() as module:
        job = Job(
            argv=["sh", "-ec", _WARM],
            tree=module,
            readable=toolchain.readable,
            writable=[folder],
            env=variables | {"GOFLAGS": f"-p={compilers.PARALLEL_BUILDS}"},
            limits=_WARMING_LIMITS,
        )
        finished = await sandbox.run(job)
    if finished.status:
        said = one_line(finished.stderr.decode(errors="replace")[-300:], 300)
        cause = f"over the limit on {finished.exceeded.value}" if finished.exceeded else said
        raise CannotRunError(f"Go could not compile its standard library ({cause})")
    # Go drops what looks unused for days, and cannot mark a read-only file as used.
    (folder / "trim.txt").unlink(missing_ok=True)
    for path in folder.rglob("*"):
        os.utime(path, (_FAR_FUTURE, _FAR_FUTURE))
    await asyncio.to_thread(mirror, folder, entry / "links")


def _folders_with_dependencies(manifests: Manifests) -> list[str]:
    sums = manifests.named("go.sum")
    return [
        folder
        for folder in map(posixpath.dirname, manifests.named("go.mod"))
        if sums.get(posixpath.join(folder, "go.sum"), "").strip()
        and not manifests.has(folder, "vendor/modules.txt")
    ]


async def _modules(shop: Workshop, go: Go) -> Path:
    folders = await asyncio.to_thread(_folders_with_dependencies, shop.manifests)

    async def fetch(installer: Installer) -> Downloads:
        store = installer.folder / "modules"
        for folder in folders:
            await installer.with_settings(go.proxy_settings).run(
                f"the modules of {posixpath.join(folder, 'go.mod')}",
                f"cd ./{shlex.quote(folder)}; "
                f"GOMODCACHE={shlex.quote(str(store))} go mod download -modcacherw",
            )
        return await asyncio.to_thread(_needed_in, installer.inside(store), shop.manifests)

    return await compilers.downloaded(
        shop,
        [posixpath.join(folder, "go.mod") for folder in folders],
        lambda: _needed_in(go.module_cache, shop.manifests),
        fetch,
    )


def _needed_in(store: Path, manifests: Manifests) -> Downloads:
    """The modules that go.sum names, but for the published releases of the project's own."""
    declared = "\n".join(manifests.named("go.mod").values())
    own = set(map(_without_major, re.findall(r'(?m)^module +"?([^\s"]+)', declared)))
    sums = "\n".join(manifests.named("go.sum", "go.work.sum").values())
    paths, is_whole = [], True
    summed = re.findall(r"(?m)^(\w[\w.~/-]*) (v[\w.+-]+)(/go\.mod)? ", sums)
    for module, version, is_manifest in (row for row in summed if ".." not in row[0]):
        folder, name = _escaped(module), _escaped(version)
        facts = store / "cache/download" / folder / "@v"
        paths += [facts / f"{name}.mod", facts / f"{name}.info"]
        if is_manifest:
            continue
        source = store / f"{folder}@{name}"
        is_whole &= source.exists() or f"{module} {version}" not in declared
        if _without_major(module) in own:
            # Go looks into it, to be sure that an import means the tree's package.
            source /= "go.mod"
        paths += [source, facts / f"{name}.ziphash"]
    return Downloads.of(store, paths, is_whole=is_whole)


def _without_major(module: str) -> str:
    return re.sub(r"[./]v\d+$", "", module)


def _escaped(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", name)
