"""From `provider:name` to a model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from devfarm.core.errors import InputError
from devfarm.core.models.model import Model

if TYPE_CHECKING:
    from devfarm.core.settings import Settings


def open_model(name: str, settings: Settings) -> Model:
    """Connects to nothing, and leaves nothing to close."""
    from devfarm.core.settings import checked_model_name

    try:
        provider, _, model = checked_model_name(name).partition(":")
    except ValueError as error:
        raise InputError(str(error)) from None
    if provider == "ollama":
        from devfarm.core.models.ollama_chat import OllamaModel

        return OllamaModel(model, settings)
    from devfarm.core.models.openai_chat import OpenAIModel

    return OpenAIModel(provider, model, settings)
