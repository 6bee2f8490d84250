"""Which tool runs a project's JavaScript tests, and which kind of module it takes."""

import posixpath
import re
from typing import NamedTuple

from devfarm.core.workbench.environments.tables import json_table, table
from devfarm.gateway.repository.ordinary_tests.places import NODE, Place, Project, style_harm

_TOOLS = {
    "vitest": r"\bvitest\b",
    "jest": r"\b(jest|react-scripts|craco)\b",
    "mocha": r"(\b|_)mocha\b",
    "node": r"\s--test\b|\bnode:test\b",
}
_OTHER_TOOLS = re.compile(
    r"(?<![\w.-])(ava|tape|tap|jasmine|uvu|qunit|karma|lab|bun test|deno test)(?=\s|$)"
)
# Plain Node runs a file for `node --test` too. `npm init` writes the other two.
_HARMLESS = re.compile(r"\s*(?:(?:node|npm|yarn|pnpm|echo|exit)\b.*)?")
_JEST_WITH_TYPES = re.compile(r"ts-jest|preset-typescript|swc/jest|react-scripts")
_IMPORT = re.compile(r"""(?m)^import[ {*"']""")


class Setting(NamedTuple):
    place: Place
    tool: str
    # Whether the file has `import` statements, and whether it is run as such a module
    # and not compiled to CommonJS first.
    imports: bool
    is_native: bool
    # Whether the package's own `.js` files are modules.
    is_module: bool
    doubt: str
    harm: str

    @property
    def is_typed(self) -> bool:
        return bool(re.search(r"\.[cm]?tsx?$", self.place.naming))


def node_setting(project: Project, *, typed: bool = False) -> Setting:
    place = project.place_among(NODE, "{}.test")
    neighbour = place.neighbour if place else ""
    home = project.home_of(neighbour, "package.json")
    package, text = json_table(project.text(home, "package.json")), project.text("", neighbour)
    commands = project.run.order.project.test_command + _test_scripts(table(package, "scripts"))
    needs = " ".join(table(package, "devDependencies") | table(package, "dependencies"))
    imported = " ".join(re.findall(r"""["'](node:test|vitest|@jest/globals|mocha)["']""", text))
    # A plugin that is named after a tool is no sign of it.
    clues = (imported, commands, " ".join(filter(_TOOLS.__contains__, needs.split())))
    tool = next((t for clue in clues for t, sign in _TOOLS.items() if re.search(sign, clue)), "")
    if not place:
        ending = "js" if tool in ("jest", "mocha") else "mjs"
        place = project.usual_place(home, f"{{}}.test.{ending}")
        if tool == "mocha":
            place = place._replace(folder=posixpath.join(home, "test"))
    doubt = project.doubt_about(place, commands)
    harm = _harm(tool, commands)
    if neighbour and not tool:
        doubt = doubt or "it is written for `node --test`"
    stem, ending = posixpath.splitext(place.naming)
    if typed and "ts" not in ending:
        ending = ".mts" if tool in ("", "node") else ".ts"
        doubt = doubt or ("it is in TypeScript, unlike the others" if neighbour else "")
        if tool == "jest" and not _JEST_WITH_TYPES.search(needs):
            harm = harm or "it is in TypeScript, which this Jest is not set up for"
    is_module = package.get("type") == "module"
    is_native = tool == "vitest" or ending[1] == "m" or (is_module and ending[1] != "c")
    imports = is_native or "ts" in ending or bool(_IMPORT.search(text))
    place = place._replace(naming=stem + ending)
    return Setting(place, tool or "node", imports, is_native, is_module, doubt, harm)


def _harm(tool: str, commands: str) -> str:
    is_plain = all(map(_HARMLESS.fullmatch, re.split(r"[\n;&|]", commands)))
    if _OTHER_TOOLS.search(commands) or not (tool or is_plain):
        return "tests can be written only for `node --test`, Jest, Vitest and Mocha"
    return style_harm(commands)


def _test_scripts(scripts: dict[str, object]) -> str:
    names = ["test"]
    for name in names:
        words = re.findall(r"[\w:.-]+", str(scripts.get(name, "")))
        names += [word for word in dict.fromkeys(words) if word in scripts and word not in names]
    return "".join(f"\n{scripts.get(name, '')}" for name in names)
