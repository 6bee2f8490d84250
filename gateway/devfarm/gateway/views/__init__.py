"""Turns what operations return into text, JSON and reports."""
