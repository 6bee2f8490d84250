"""Rust for the sandbox: the toolchain, and a Cargo home with the project's crates alone."""

import asyncio
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devfarm.core.workbench.environments import compilers
from devfarm.core.workbench.environments.compilers import Downloads
from devfarm.core.workbench.environments.files import Bounds
from devfarm.core.workbench.environments.installer import Installer
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.tables import table, tables, toml_table
from devfarm.core.workbench.environments.toolchains import answer_of
from devfarm.core.workbench.environments.workshop import Workshop
from devfarm.core.workbench.runtime import Runtime

_PROGRAMS = "cargo rustc rustdoc rustfmt cargo-fmt cargo-clippy clippy-driver"
_VARIABLES = {
    "CARGO_NET_OFFLINE": "true",
    "CARGO_BUILD_JOBS": str(compilers.PARALLEL_BUILDS),
    # A checkout is built once and never debugged, so these would only take time and room.
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "false",
    "CARGO_PROFILE_TEST_DEBUG": "false",
}
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Rust:
    sysroot: Path
    programs: dict[str, Path]
    is_fetched: bool

    def write_links(self, root: Path) -> None:
        for name, program in self.programs.items():
            (root / name).symlink_to(program)

    def runtime(self, links: Path) -> Runtime:
        # The user's may lie among anything else. Ours brings a linker, with folders of its own.
        parts = [self.sysroot] if self.is_fetched else self.sysroot.glob("lib*/")
        return Runtime((links,), (links, *self.programs.values(), *sorted(parts)))


async def rust_runtime(shop: Workshop) -> Runtime:
    rust = await asyncio.to_thread(_find_rust, shop)
    if not rust:
        return Runtime()
    shop.tools += rust.runtime(await shop.written(rust, rust.write_links))
    users_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    registries = _registry_settings(users_home)
    crates = await _crates(shop, users_home, registries)

    def write_home(home: Path) -> None:
        Downloads.of(crates, crates.iterdir(), is_whole=True).write(home)
        (home / "config.toml").write_text(registries)

    home = await shop.written((crates, registries), write_home)
    return Runtime(
        readable=(home,),
        variables=_VARIABLES,
        caches={"CARGO_HOME": home},
        build_bytes=compilers.BUILD_BYTES,
    )


def _find_rust(shop: Workshop) -> Rust | None:
    is_needed = "rust" in shop.wanted.languages
    if not is_needed and not shop.manifests.named("Cargo.toml"):
        return None
    sysroot = _sysroot(compilers.users_program(shop, "rustc"), shop.manifests)
    is_fetched = not sysroot
    sysroot = sysroot or _sysroot(
        compilers.fetched_program("rustc", "rust", is_needed=is_needed), shop.manifests
    )
    if not sysroot:
        return None
    programs = {name: sysroot / "bin" / name for name in _PROGRAMS.split()}
    if not compilers.has_c_compiler():
        programs["cc"] = sysroot / f"bin/{os.uname().machine}-conda-linux-gnu-cc"
    present = {name: path.resolve() for name, path in programs.items() if path.exists()}
    return Rust(sysroot, present, is_fetched)


def _sysroot(rustc: str | None, manifests: Manifests) -> Path | None:
    """Asks it, since what is on the PATH may be rustup's stand-in, in the user's home."""
    if not (answer := answer_of(rustc, "--print", "sysroot", "--print", "target-libdir")):
        return None
    default, libraries = map(Path, answer.splitlines())
    pinned = manifests.text("rust-toolchain.toml") or manifests.text("rust-toolchain")
    channel = str(table(toml_table(pinned), "toolchain").get("channel", pinned.strip()))
    found = [default]
    if _PLAIN_NAME.fullmatch(channel):
        found.insert(0, default.parent / f"{channel}-{libraries.parent.name}")
    return next((each for each in found if (each / "bin/cargo").exists()), None)


def _registry_settings(home: Path) -> str:
    """Where the user's registries are, since Cargo files crates by that. No token is among it."""
    files = (path for name in ("config", "config.toml") if (path := home / name).is_file())
    settings = toml_table(next((path.read_text("utf-8", "replace") for path in files), ""))
    import tomlkit  # slow to load

    return tomlkit.dumps(
        {
            kind: {
                name: {
                    key: value
                    for key, value in table(facts).items()
                    if key in ("registry", "replace-with", "index")
                    and not re.search(r"https?://[^/]*@", str(value))
                }
                for name, facts in table(settings, kind).items()
            }
            for kind in ("source", "registries")
        }
    )


async def _crates(shop: Workshop, users_home: Path, registries: str) -> Path:
    manifests = shop.manifests
    texts = await asyncio.to_thread(manifests.named, "Cargo.toml")
    packages = {path: toml_table(text) for path, text in texts.items()}
    own = {str(table(each, "package").get("name")) for each in packages.values()}
    roots = await asyncio.to_thread(list, _roots_with_dependencies(manifests, packages))

    async def fetch(installer: Installer) -> Downloads:
        home = installer.folder / "cargo"
        home.mkdir()
        (home / "config.toml").write_text(registries)
        await installer.run("the crates", "\n".join(_stand_ins_for_tests(packages)))
        for path in roots:
            await installer.run(
                f"the crates of {path}",
                f"cd ./{shlex.quote(posixpath.dirname(path))}; "
                f"CARGO_HOME={shlex.quote(str(home))} cargo fetch",
            )
        locks = (installer.tree / path.replace("Cargo.toml", "Cargo.lock") for path in roots)
        locked = map(Bounds(installer.folder).text, locks)
        return await asyncio.to_thread(_needed_in, installer.inside(home), locked, own)

    def users() -> Downloads:
        ignored = (file for file in shop.generated.values() if file.name == "Cargo.lock")
        locks = [
            *manifests.named("Cargo.lock").values(),
            *(f.read_text("utf-8", "replace") for f in ignored),
        ]
        return _needed_in(users_home, locks, own)

    return await compilers.downloaded(shop, roots, users, fetch)


def _roots_with_dependencies(
    manifests: Manifests, packages: dict[str, dict[str, Any]]
) -> Iterator[str]:
    """The manifests that have a lock file to themselves, and whose crates are not vendored."""
    folders = {path.removesuffix("Cargo.toml"): facts for path, facts in packages.items()}
    for folder, facts in folders.items():
        above = [each for each in folders if folder.startswith(each)]
        if len(above) > 1 and "workspace" not in facts and not manifests.has(f"{folder}Cargo.lock"):
            continue
        settings = (f"{each}.cargo/config{end}" for each in ("", *above) for end in ("", ".toml"))
        if any(re.search(r"(?m)^\s*directory *=", manifests.text(path)) for path in settings):
            continue
        lock = manifests.text(f"{folder}Cargo.lock")
        members = (each for path, each in folders.items() if path.startswith(folder))
        if "\nsource = " in lock if lock else any(map(_names_crates, members)):
            yield f"{folder}Cargo.toml"


def _names_crates(manifest: dict[str, Any]) -> bool:
    return any(
        not {"path", "workspace"} & table(wanted).keys()
        for part in (manifest, table(manifest, "workspace"), *table(manifest, "target").values())
        for kind in ("dependencies", "dev-dependencies", "build-dependencies")
        for wanted in table(part, kind).values()
    )


def _stand_ins_for_tests(packages: dict[str, dict[str, Any]]) -> Iterator[str]:
    """The installer's tree has no tests, and Cargo refuses a manifest whose test is not there."""
    for path, facts in packages.items():
        folder = shlex.quote(posixpath.join(".", posixpath.dirname(path), "tests"))
        for test in tables(facts.get("test")):
            yield f"mkdir -p {folder}; touch {folder}/{shlex.quote(str(test.get('name')))}.rs"


def _needed_in(home: Path, locks: Iterable[str], own: set[str]) -> Downloads:
    """The locked crates, but for the published releases of the project's own."""
    locked = [each for lock in locks for each in tables(toml_table(lock).get("package"))]
    paths: list[Path] = []
    # A clone that one of the project's crates comes from is its history, whatever else needs it.
    barred: set[Path] = set()
    is_whole = bool(locked)
    for package in locked:
        name, version, source = (str(package.get(k, "")) for k in ("name", "version", "source"))
        if not source or not _PLAIN_NAME.fullmatch(f"{name}-{version}"):
            continue
        if git := re.fullmatch(r"git\+[^?#]*/([\w.-]+?)(\.git)?/?([?#].*)?", source):
            # Not its settings or logs, whose addresses may hold a password.
            clones = list(home.glob(f"git/db/{git[1]}-{'?' * 16}"))
            found = [clone / part for clone in clones for part in ("HEAD", "objects", "refs")]
        else:
            found = list(home.glob(f"registry/cache/*/{name}-{version}.crate"))
            paths += home.glob(f"registry/index/*/.cache/{_index_path(name.lower())}")
            paths += home.glob("registry/index/*/config.json") if found else []
        paths += found
        barred.update(found if name in own else ())
        is_whole &= bool(found)
    return Downloads.of(home, set(paths) - barred, is_whole=is_whole)


def _index_path(name: str) -> str:
    folder = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"{folder}/{name}"
