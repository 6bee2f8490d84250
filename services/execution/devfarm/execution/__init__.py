"""Turns a task into a patch, without ever seeing a check."""
