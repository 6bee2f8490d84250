"""Refuses what a schema has no place for. Protobuf itself would keep it and pass it on."""

import logging

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from prometheus_client import Counter

from devfarm.core.errors import InputError

log = logging.getLogger(__name__)

_VIOLATIONS = Counter("devfarm_violations", "Messages refused because they would breach a wall.")


def violation(detail: str) -> InputError:
    _VIOLATIONS.inc()
    log.error("violation: %s", detail)
    return InputError(f"GOODHART VIOLATION: {detail}")


def refuse_unknown(message: Message) -> None:
    name = message.DESCRIPTOR.name
    if unknown := UnknownFieldSet(message):
        raise violation(f"{name} carries field {unknown[0].field_number}, which its schema lacks")
    for field, value in message.ListFields():
        for item in value if field.is_repeated else [value]:
            if field.message_type:
                refuse_unknown(item)
            elif field.enum_type and item not in field.enum_type.values_by_number:
                raise violation(f"{name}.{field.name} holds {item}, which its enum lacks")
