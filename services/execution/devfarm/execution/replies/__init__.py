"""Reads a model's reply as edits."""
