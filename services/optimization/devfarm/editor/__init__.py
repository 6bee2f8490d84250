"""Turns transcripts of the worker's failures into edits of its harness."""
