"""Turns a spec into tasks, checks and a rubric."""
