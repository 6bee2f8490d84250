"""Fills the templates. Whatever is put into one stays text."""

import functools
from datetime import UTC
from urllib.parse import urlencode

import jinja2
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from markupsafe import Markup

from devfarm.core.tasks import ending_of
from devfarm.core.text import counted
from devfarm.gateway.operations.records import word
from devfarm.gateway.views import words
from devfarm.gateway.views.terminal import harmless


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.html.j2").render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("devfarm.gateway.dashboard"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "word": _word,
        "label": lambda text: text.replace("_", " "),
        "cost": words.cost,
        "ending": ending_of,
        "line_ranges": words.line_ranges,
        "counted": counted,
        "duration": duration,
        "local": _local,
        "thousands": "{:,}".format,
    }
    environment.globals["link"] = link
    return environment


def link(path: str, /, **query: object) -> str:
    return f"{path}?{urlencode({name: v for name, v in query.items() if v})}".removesuffix("?")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def _visible(value: object) -> object:
    """A character that reorders or hides text is spelt out, as it is in a terminal."""
    return harmless(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _word(message: Message, field: str) -> str:
    """The value of an enum field, or the values of a repeated one."""
    described, value = message.DESCRIPTOR.fields_by_name[field], getattr(message, field)
    values = value if described.is_repeated else [value]
    return ", ".join(word(described.enum_type, each) for each in values)


def _local(time: Timestamp, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.ToDatetime(UTC).astimezone().strftime(form)
