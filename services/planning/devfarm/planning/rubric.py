"""Has a model list what the reviewer should look for."""

from devfarm.core.models import Model
from devfarm.core.models.json_replies import TEXT, list_of, objects_with, record_of, texts_in
from devfarm.core.templates import render
from devfarm.core.text import one_line
from devfarm.planning.asking import ask
from devfarm.v1.checks_pb2 import Rubric
from devfarm.v1.planning_pb2 import WriteRubricRequest, WrittenRubric

_MOST_CRITERIA = 5


async def write_rubric(model: Model, request: WriteRubricRequest) -> WrittenRubric:
    schema = record_of(criteria=list_of(TEXT, 1, _MOST_CRITERIA))
    reply = await ask(model, render(__package__, "rubric"), request.public_text, schema)
    criteria = texts_in(next(objects_with("criteria", reply.text), {}).get("criteria"))
    return WrittenRubric(rubric=Rubric(criteria=map(one_line, criteria)), usage=reply.usage)
