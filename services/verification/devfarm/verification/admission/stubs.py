"""Code that has a plan's interface and does nothing."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from devfarm.core.declarations import declared_name
from devfarm.core.examples.node import NODE_LANGUAGES
from devfarm.core.paths import language_of
from devfarm.core.trees import EXECUTABLE, Trees
from devfarm.v1.task_pb2 import Declaration


def stubbed(
    trees: Trees, tree: str, paths: Collection[str], interface: Sequence[Declaration]
) -> str:
    """Declared names replace those that a file already has; the rest of it stays."""
    existing = trees.read(tree, paths)
    files = {}
    for path in paths:
        signatures = [each.signature for each in interface if each.path == path]
        content = existing.get(path, b"")
        if path.endswith(".py"):
            files[path] = content + b"\n" + python_stub(signatures).encode()
        elif language_of(path) in NODE_LANGUAGES.values():
            files |= node_stubs(path, content, signatures, trees.text(tree, "package.json"))
        else:
            files[path] = b""
    entries = {path: trees.store(content, EXECUTABLE) for path, content in files.items()}
    return trees.changed(tree, entries)


def python_stub(signatures: Iterable[str]) -> str:
    members: dict[str, list[str]] = defaultdict(list)
    for signature in signatures:
        owner, _, name = declared_name(signature).rpartition(".")
        if signature.lstrip().startswith("class "):
            members[name] = members[name]
        elif name and "." not in owner:
            members[owner].append(_definition(name, signature))
    module = members.pop("", [])
    for name, body in members.items():
        base = "(Exception)" if name.endswith(("Error", "Exception")) else ""
        module.append(f"class {name}{base}:\n    def __init__(self, *_, **__): pass")
        module += ("    " + line for member in body for line in member.splitlines())
    return "".join(f"{each}\n" for each in module)


def node_stubs(
    path: str, existing: bytes, signatures: Iterable[str], package_json: str
) -> dict[str, bytes]:
    """The stub, and the file's old content beside it, whose other names the stub passes on."""
    methods: dict[str, list[str]] = {}
    default = ""
    for signature in signatures:
        name, _, method = declared_name(signature).partition(".")
        methods.setdefault(name, []).extend(filter(None, [method]))
        default = name if "export default" in signature else default
    methods.pop("", None)
    # A function can be called, and used as a class.
    lines = [f"function {name}() {{}}" for name in methods]
    lines += (
        f"{name}.prototype.{method} = function () {{}};"
        for name in methods
        for method in methods[name]
    )
    file, names = PurePosixPath(path), ", ".join(methods)
    old = file.with_stem(f"{file.stem}-before")
    source = json.dumps(f"./{old.name}")
    is_module = re.search(r'"type": *"module"', package_json) or re.search(
        rb"(?m)^export ", existing
    )
    if file.suffix != ".cjs" and (is_module or default or file.suffix != ".js"):
        lines += [f"export * from {source};", f"export {{ {names} }};"]
        lines += [f"export default {default};"] if default else []
    else:
        lines.append(f"module.exports = {{ ...require({source}), {names} }};")
    return {path: "\n".join(lines).encode(), str(old): existing}


def _definition(name: str, signature: str) -> str:
    """With the real parameters, so that a call that does not fit them is found out."""
    if "(" not in signature or "=" in signature.partition("(")[0]:
        return f"{name} = None"
    kind = "async def" if signature.lstrip().startswith("async ") else "def"
    parameters = signature[signature.index("(") :].rstrip(": ")
    try:
        function = ast.parse(f"{kind} {name}{parameters}: pass").body[0]
    except (SyntaxError, ValueError):
        return f"{kind} {name}(*_, **__): pass"
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    nothing = ast.Constant(None)
    function.returns, function.body = None, [ast.Pass()]
    function.args.defaults = [nothing for _ in function.args.defaults]
    function.args.kw_defaults = [each and nothing for each in function.args.kw_defaults]
    for argument in (node for node in ast.walk(function) if isinstance(node, ast.arg)):
        argument.annotation = None
    return ast.unparse(function)
