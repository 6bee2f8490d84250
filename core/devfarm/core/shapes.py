"""Dataclasses that pydantic's core fills and checks. The rest of pydantic is slow to import."""

from dataclasses import MISSING, field, fields
from typing import Any, Literal

from pydantic_core import CoreSchema, core_schema


def shaped(shape: CoreSchema, default: object = None, *, is_secret: bool = False) -> Any:
    """A dataclass's field. With the default `MISSING`, it is required."""
    shape = core_schema.nullable_schema(shape) if default is None else shape
    return field(default=default, repr=not is_secret, metadata={"shape": shape})


def shape_of(cls: type, extra: Literal["forbid", "ignore"]) -> CoreSchema:
    entries = {
        each.name: core_schema.typed_dict_field(
            each.metadata["shape"], required=each.default is each.default_factory is MISSING
        )
        for each in fields(cls)
    }
    table = core_schema.typed_dict_schema(entries, extra_behavior=extra)
    return core_schema.no_info_after_validator_function(lambda given: cls(**given), table)
