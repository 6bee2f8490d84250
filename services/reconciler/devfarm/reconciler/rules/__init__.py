"""Decisions about a run, from its record and other plain data. Nothing here does I/O."""
