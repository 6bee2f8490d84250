"""`devfarm doctor`: asks the real processes whether a run could work now."""

from pathlib import Path

from devfarm.core.settings import Settings, home, load_settings
from devfarm.core.trees.git import Git
from devfarm.gateway.farm.client import connect
from devfarm.gateway.farm.processes import LAYERS
from devfarm.gateway.operations.records import word
from devfarm.gateway.views.terminal import plain, say_rows
from devfarm.v1.run_pb2 import Layer
from devfarm.v1.runs_pb2 import CheckFarmRequest, ListRunsRequest


def health_request(settings: Settings) -> CheckFarmRequest:
    return CheckFarmRequest(
        planning_model=settings.model_for("planning"),
        execution_model=settings.model_for("execution"),
        verification_model=settings.model_for("verification"),
    )


def is_healthy() -> bool:
    settings = load_settings()
    request = health_request(settings)
    with connect(settings, LAYERS, ollama=True) as client:
        client.call(client.api.ListRuns, ListRunsRequest(limit=1))
        layers = client.call(client.api.CheckFarm, request).layers
    farm = "private processes for each command" if client.is_private else settings.server or "up"
    rows = [
        ("home", plain(home())),
        ("git", plain(Git(Path("/")).line("version"))),
        ("farm", plain(farm)),
    ]
    for layer in layers:
        name = word(Layer, layer.layer)
        facts = ", ".join(filter(None, [getattr(request, f"{name}_model"), layer.sandbox]))
        rows.append(
            (
                name,
                plain(layer.problem, "red")
                if layer.problem
                else plain("ready", "green") + plain(f": {facts}"),
            )
        )
    say_rows([*rows])
    return not any(layer.problem for layer in layers)
