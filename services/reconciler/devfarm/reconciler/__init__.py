"""Keeps the runs and drives each one, a step at a time, through the layers."""
