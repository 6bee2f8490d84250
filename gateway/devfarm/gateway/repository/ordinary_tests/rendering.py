"""The templates of test files."""

import json
import shlex

import jinja2

from devfarm.core.workbench.probes.commands import IN_TERMINAL_ORDER
from devfarm.core.workbench.probes.results import trimmed

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "python": repr,
    "javascript": json.dumps,
    "shell": shlex.quote,
    "trimmed": trimmed,
}
# Python allows these only outside a function.
_TEMPLATES.tests["star_import"] = lambda line: line.endswith(" import *")


def rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values, in_order=IN_TERMINAL_ORDER)
