"""Finds the file in a tree that an import refers to."""

import posixpath
from collections.abc import Iterable

from devfarm.core.context.outlines import Import


class Modules:
    def __init__(self, source_paths: Iterable[str]) -> None:
        self._python: dict[str, str] = {}
        self._scripts: dict[str, str] = {}
        self._by_last_name: dict[str, list[str]] = {}
        for path in source_paths:
            module = posixpath.splitext(path)[0]
            if path.endswith(".py"):
                module = module.removesuffix("/__init__")
                self._python[module] = path
                self._by_last_name.setdefault(posixpath.basename(module), []).append(module)
            else:
                self._scripts[module] = path

    def files(self, importer: str, statement: Import) -> list[str]:
        """Empty for a package from outside the tree."""
        if not importer.endswith(".py"):
            return self._script(importer, statement.module)
        prefix = statement.module if statement.module.endswith(".") else f"{statement.module}."
        members = [p for name in statement.members for p in self._module(importer, prefix + name)]
        return members or self._module(importer, statement.module)

    def _script(self, importer: str, module: str) -> list[str]:
        if not module.startswith("."):
            return []
        target = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
        # TypeScript imports `a.ts` as "./a.js".
        names = (target, posixpath.splitext(target)[0], posixpath.normpath(f"{target}/index"))
        return [self._scripts[name] for name in names if name in self._scripts][:1]

    def _module(self, importer: str, dotted: str) -> list[str]:
        tail = dotted.lstrip(".").replace(".", "/")
        if levels := len(dotted) - len(tail):
            module = posixpath.normpath(posixpath.join(importer, *[".."] * levels, tail))
            return [self._python[module]] if module in self._python else []
        # Any folder may be on the import path, unless it is itself a package.
        found = [
            self._python[module]
            for module in self._by_last_name.get(posixpath.basename(tail), [])
            if f"/{module}".endswith(f"/{tail}") and module[: -len(tail) - 1] not in self._python
        ]
        return sorted(found, key=lambda path: -len(posixpath.commonpath([path, importer])))[:1]
