"""What each layer saw, read from the very requests, and what its schema lets it see."""

from collections.abc import Sequence
from typing import Literal

from google.protobuf.descriptor import FileDescriptor

from devfarm.gateway.views.audit import decoded, fields_of
from devfarm.v1 import execution_pb2, planning_pb2, verification_pb2
from devfarm.v1.run_pb2 import LAYER_EXECUTION, LAYER_PLANNING, LAYER_VERIFICATION
from devfarm.v1.runs_pb2 import SentMessage

Sight = Literal["seen", "unsent", "walled"]

_SCHEMAS = {
    LAYER_PLANNING: planning_pb2.DESCRIPTOR,
    LAYER_EXECUTION: execution_pb2.DESCRIPTOR,
    LAYER_VERIFICATION: verification_pb2.DESCRIPTOR,
}
# Each with the names of the fields that carry it.
_SUBJECTS = {
    "What to build": {"public_text", "description"},
    "Hints": {"hints"},
    "The patch": {"git_diff"},
    "Sealed checks": {"checks"},
    "Sealed criteria": {"sealed_criteria", "rubric"},
}


def sights(messages: Sequence[SentMessage]) -> dict[str, list[Sight]]:
    """For each subject: planning's sight of it, then execution's and verification's."""
    found: dict[str, list[Sight]] = {subject: [] for subject in _SUBJECTS}
    for layer, schema in _SCHEMAS.items():
        requests = (decoded(each) for each in messages if each.layer == layer)
        sent = {field.name for each in requests for _, field, _ in fields_of(each)}
        possible = _receivable(schema)
        for subject, names in _SUBJECTS.items():
            found[subject].append(
                "seen" if names & sent else "unsent" if names & possible else "walled"
            )
    return found


def _receivable(schema: FileDescriptor) -> set[str]:
    services = schema.services_by_name.values()
    messages = [method.input_type for service in services for method in service.methods]
    for message in messages:
        inner = {field.message_type for field in message.fields if field.message_type}
        messages += inner - set(messages)
    return {field.name for message in messages for field in message.fields}
