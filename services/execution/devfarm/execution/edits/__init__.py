"""Applies edits to a tree, all or none."""
