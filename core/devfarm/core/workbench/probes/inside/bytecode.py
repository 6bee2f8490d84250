"""Spares a run the compiling that the base's listing did, as __pycache__ would in a checkout."""

from __future__ import annotations

import binascii
import hashlib
import marshal
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from . import observing, suites

_MOST_BYTES = 16 << 20


class Bytecode:
    def __init__(self, orders: dict[str, Any]) -> None:
        self._known: dict[str, str] = orders["bytecode"]
        # Only a listing makes any: it is of the base, and no patch has had a part in it.
        self._room = 0 if orders["canaries"] else _MOST_BYTES

    def serve_imports(self) -> None:
        compile_source: Any = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, source: Any, path: Any, *rest: Any, **more: Any) -> Any:
            if type(source) is not bytes or more or not suites.in_tree(path):
                return compile_source(loader, source, path, *rest, **more)
            return self.known("plain", str(path), source) or self.keep(
                "plain", source, compile_source(loader, source, path, *rest)
            )

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]

    def known(self, kind: str, path: str, source: bytes) -> CodeType | None:
        text = self._known.get(_key(kind, path, source))
        return _moved(marshal.loads(binascii.a2b_base64(text)), path) if text else None

    def keep(self, kind: str, source: bytes, code: CodeType) -> CodeType:
        if self._room > 0:
            text = binascii.b2a_base64(marshal.dumps(code)).decode()
            self._room -= len(text)
            observing.report(bytecode={_key(kind, code.co_filename, source): text})
        return code


def _key(kind: str, path: str, source: bytes) -> str:
    return f"{suites.in_tree(path) or path}::{kind} {hashlib.sha256(source).hexdigest()}"


def _moved(code: CodeType, path: str) -> CodeType:
    inner = (_moved(each, path) if type(each) is CodeType else each for each in code.co_consts)
    return code.replace(co_filename=path, co_consts=tuple(inner))
