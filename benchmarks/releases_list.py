"""Reads releases.toml, and words the small change that is asked of each release."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from string import Template

_JAVASCRIPT = """
/* c8 ignore next 3 */
module.exports.midpoint = function (low, high) {
  return ($sum) / 2;
};
"""
_FUNCTIONS = {
    ".py": "\n\ndef midpoint(low, high):\n    return ($sum) // 2\n",
    ".js": _JAVASCRIPT,
    ".ts": "\nexport function midpoint(low: number, high: number) {\n  return ($sum) / 2;\n}\n",
    ".go": "\n// Halfway.\nfunc Midpoint(low, high int) int {\n\treturn ($sum) / 2\n}\n",
    ".rs": "\n/// Halfway.\npub fn midpoint(low: i64, high: i64) -> i64 {\n    ($sum) / 2\n}\n",
}
_PYTHON_CALL = "from $module import midpoint; print(midpoint(2, 8))"
_GO_PROGRAM = (
    'package main; import ("fmt"; m "$module"); func main() { fmt.Println(m.Midpoint(2, 8)) }'
)
_RUST_PROGRAM = 'fn main() { println!("{}", $module::midpoint(2, 8)); }'
_TYPESCRIPT_CALL = "import('./$target').then(m => console.log(m.midpoint(2, 8)))"
_CHECKS = {
    ".py": f"python -c '{_PYTHON_CALL}'",
    ".js": """node -e "console.log(require('./$target').midpoint(2, 8))\"""",
    ".ts": f'node --import tsx -e "{_TYPESCRIPT_CALL}"',
    ".go": f"mkdir trial && echo '{_GO_PROGRAM}' > trial/main.go && go run ./trial",
    ".rs": f"mkdir -p examples && echo '{_RUST_PROGRAM}' > examples/trial.rs"
    " && RUSTFLAGS=-Awarnings cargo run --quiet --offline --example trial",
}
ANSWER = "5"


@dataclass(frozen=True)
class Release:
    """The keys are explained in releases.toml."""

    name: str
    registry: str
    version: str
    tool: str
    layout: str
    command: str
    target: str
    sources: list[str]
    module: str = ""
    package: str = ""
    packages: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    supplied: dict[str, str] = field(default_factory=dict)

    @property
    def suffix(self) -> str:
        return Path(self.target).suffix

    def is_source(self, path: str) -> bool:
        matching = [each for each in self.sources if fnmatch(path, each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    def function(self, *, reworded: bool = False) -> str:
        """What the harmless patch appends to the target."""
        total = "high + low" if reworded else "low + high"
        return Template(_FUNCTIONS[self.suffix]).substitute(sum=total)

    @property
    def check(self) -> str:
        """The spec's check as a command, which prints ANSWER once the function is there."""
        return Template(_CHECKS[self.suffix]).substitute(module=self.module, target=self.target)

    @property
    def spec(self) -> str:
        name = "Midpoint" if self.suffix == ".go" else "midpoint"
        block = (
            f"pycon\n>>> from {self.module} import midpoint\n>>> midpoint(2, 8)"
            if self.suffix == ".py"
            else f"console\n$ {self.check}"
        )
        return (
            f"# Midpoint\n\nAdd a public function `{name}(low, high)` to `{self.target}`. It gives"
            f" the number halfway between two even integers.\n\n"
            f"## Acceptance\n\n```{block}\n{ANSWER}\n```\n"
        )


def load_releases() -> dict[str, Release]:
    table = tomllib.loads(Path(__file__).with_name("releases.toml").read_text())
    return {name: Release(name, **keys) for name, keys in table.items()}
