"""The commands that improve the worker's harness, and show what came of it."""
