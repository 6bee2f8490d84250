"""Gives the sandbox a project's third-party packages, and nothing of the project itself."""
