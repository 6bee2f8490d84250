"""Runs probes in the sandbox, and compares what comes back outside it."""
