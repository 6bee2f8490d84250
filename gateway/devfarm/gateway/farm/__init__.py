"""Starts, finds and talks to a farm and its Ollama."""
