"""Reads a Markdown spec into what the worker may see and what is sealed."""

from devfarm.core.spec.commands import Command, parse_commands
from devfarm.core.spec.examples import Example, parse_examples
from devfarm.core.spec.forms import refuse_malformed
from devfarm.core.spec.other_specs import is_markdown, is_spec, is_version_of
from devfarm.core.spec.paths import named_paths
from devfarm.core.spec.reader import (
    MAX_SPEC_BYTES,
    Spec,
    code_blocks,
    decode_spec,
    public_blocks,
    read_spec,
)

__all__ = [
    "MAX_SPEC_BYTES",
    "Command",
    "Example",
    "Spec",
    "code_blocks",
    "decode_spec",
    "is_markdown",
    "is_spec",
    "is_version_of",
    "named_paths",
    "parse_commands",
    "parse_examples",
    "public_blocks",
    "read_spec",
    "refuse_malformed",
]
