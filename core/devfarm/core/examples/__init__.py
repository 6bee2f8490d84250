"""Parses the blocks of examples that specs and tasks hold: Python, JavaScript and commands."""
