"""Runs the project's own tests, and those that a patch brings."""
