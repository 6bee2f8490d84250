"""Finds the dotted names that an error goes by, without being told which is expected."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from contextlib import suppress


def dotted_names(kind: type) -> list[str]:
    """Of the class and its ancestors: where each is defined, and wherever it is imported."""
    return _dotted_names(kind, len(sys.modules))


@functools.lru_cache(maxsize=256)
def _dotted_names(kind: type, modules_loaded: int) -> list[str]:
    names = set()
    # What follows a module's attribute: nothing, or the rest of a nested class's name.
    endings = defaultdict(list)
    for each in kind.__mro__[:-1]:
        names.add(f"{each.__module__}.{each.__qualname__}")
        endings[id(each)].append("")
        outer, dot, inner = each.__qualname__.partition(".")
        with suppress(Exception):
            if dot:
                endings[id(getattr(sys.modules[each.__module__], outer))].append(dot + inner)
            # A package may export it only when asked.
            package = each.__module__.partition(".")[0]
            if getattr(sys.modules[package], each.__name__) is each:
                names.add(f"{package}.{each.__name__}")
    for module_name, module in list(sys.modules.items()):
        with suppress(Exception):
            # Not vars(), which would load a lazy module.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                if id(value) in endings:
                    names.update(f"{module_name}.{name}{end}" for end in endings[id(value)])
    return sorted(names)
