"""Finds the packages that the user has already installed for a repository."""

from pathlib import Path

from devfarm.v1.environment_pb2 import Environment


def local_environment(root: Path) -> Environment:
    return Environment()
