"""Reads a Markdown spec into what the worker may see and what is sealed."""

from devfarm.core.spec.corrections import corrected
from devfarm.core.spec.forms import language_of_check, refuse_malformed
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
from devfarm.core.spec.repeated_tests import rename_repeated_tests

__all__ = [
    "MAX_SPEC_BYTES",
    "Spec",
    "code_blocks",
    "corrected",
    "decode_spec",
    "is_markdown",
    "is_spec",
    "is_version_of",
    "language_of_check",
    "named_paths",
    "public_blocks",
    "read_spec",
    "refuse_malformed",
    "rename_repeated_tests",
]
