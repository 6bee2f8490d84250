"""What a page or an action is given, and what it gives back."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from devfarm.core.errors import InputError
from devfarm.core.settings import Settings, first_problem, load_settings
from devfarm.gateway.dashboard.rendering import render
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.farms import connected_if_up

Form = TypeVar("Form", bound=BaseModel)


class Visit(ExitStack):
    def __init__(self, folder: Path, fields: Mapping[str, str]) -> None:
        super().__init__()
        self.folder = folder
        self.fields = fields

    @cached_property
    def settings(self) -> Settings:
        return load_settings()

    @cached_property
    def client(self) -> Client:
        """A new one reports an outage at once, and finds a farm that has been started anew."""
        return self.enter_context(connected_if_up(self.settings))

    def read(self, form: type[Form]) -> Form:
        """A field that was left empty has its default."""
        try:
            return form.model_validate({name: text for name, text in self.fields.items() if text})
        except ValidationError as error:
            raise InputError(first_problem(error)) from error


@dataclass
class View:
    """It is drawn again only if it differs from the last, so `more` may be slow."""

    template: str
    facts: Mapping[str, object]
    more: Callable[[], Mapping[str, object]] = field(default=dict, compare=False)
    is_live: bool = True

    def html(self) -> str:
        return render(self.template, **self.facts, **self.more())


@dataclass
class Reply:
    said: str = ""
    problem: str = ""
    # The page to go to, and new values for the form's fields.
    go: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    # If the person says yes to it, the form is sent again with these fields.
    question: str = ""
    if_yes: Mapping[str, str] = field(default_factory=dict)
