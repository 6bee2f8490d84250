"""What each editor fills in. A small model cannot write a patch, but it can write a sentence."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from devfarm.core.harness import matches
from devfarm.core.models.json_replies import TEXT, Schema, list_of, record_of, texts_in
from devfarm.core.text import one_line, valid
from devfarm.v1.editor_pb2 import Edit, EditHarnessRequest
from devfarm.v1.harness_pb2 import ORIGIN_COMPOSER, ORIGIN_DOMAIN, ORIGIN_INVARIANT, Skill

# Every later prompt pays for what is added.
MOST_CHARACTERS = 1200
_MOST_KEYWORDS = 5

Fields = dict[str, Any]


class UnusableEditError(Exception):
    pass


class Form(NamedTuple):
    name: str
    schema: Schema
    read: Callable[[Fields, EditHarnessRequest], Edit]


def _rule(fields: Fields, request: EditHarnessRequest) -> Edit:
    if not (rule := _text(fields, "rule")):
        return Edit(note=_note(fields))
    outdated = _text(fields, "replaces")
    # A small model fills in every field; one that quotes nothing removes nothing.
    is_quoted = outdated and outdated in request.harness.instructions
    return Edit(note=_note(fields), removals=[outdated] if is_quoted else [], additions=[rule])


def _skill(fields: Fields, request: EditHarnessRequest) -> Edit:
    if not (text := _text(fields, "knowledge")):
        return Edit(note=_note(fields))
    name = "-".join(re.findall("[a-z0-9]+", _text(fields, "name").lower())[:4])[:40].rstrip("-")
    if not name:
        raise UnusableEditError("the skill has no name")
    keywords = [one_line(each, 40) for each in texts_in(fields.get("keywords"))[:_MOST_KEYWORDS]]
    skill = Skill(name=name, keywords=dict.fromkeys(keywords), text=text)
    if not any(matches(skill, each.prompt) for case in request.cases for each in case.transcript):
        raise UnusableEditError("no task that failed holds any of the skill's keywords")
    return Edit(note=_note(fields), additions=[f"Use the skill `{name}` if given."], skills=[skill])


def _merger(fields: Fields, request: EditHarnessRequest) -> Edit:
    merged = Edit()
    for tried in request.tried:
        field = f"keep_{FORMS[tried.editor].name}"
        if not isinstance(fields.get(field), bool):
            raise UnusableEditError(f"{field} is neither true nor false")
        if fields[field]:
            merged.MergeFrom(tried.edit)
    merged.note = _note(fields)
    return merged


def _note(fields: Fields) -> str:
    return one_line(" ".join(texts_in(fields["note"])), 600)


def _text(fields: Fields, name: str) -> str:
    text = valid("\n".join(texts_in(fields.get(name))))
    if len(text) > MOST_CHARACTERS:
        raise UnusableEditError(f"the {name} is over {MOST_CHARACTERS} characters long")
    return text


_YES_OR_NO: Schema = {"type": "boolean"}

FORMS = {
    ORIGIN_INVARIANT: Form("invariant", record_of(note=TEXT, rule=TEXT, replaces=TEXT), _rule),
    ORIGIN_DOMAIN: Form(
        "domain",
        record_of(note=TEXT, name=TEXT, keywords=list_of(TEXT, 1, _MOST_KEYWORDS), knowledge=TEXT),
        _skill,
    ),
    ORIGIN_COMPOSER: Form(
        "composer",
        record_of(note=TEXT, keep_invariant=_YES_OR_NO, keep_domain=_YES_OR_NO),
        _merger,
    ),
}
