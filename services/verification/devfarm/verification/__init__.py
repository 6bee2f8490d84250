"""Judges a patch, without knowing who wrote it or why."""
