"""Runs what a spec or a plan demands of a patch."""
