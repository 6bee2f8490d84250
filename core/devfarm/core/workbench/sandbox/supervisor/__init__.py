"""The process that starts one job, holds it to its limits and leaves nothing of it behind.

It is started for every job, so it imports only the standard library's quickest modules: no
pathlib, typing, dataclasses or contextlib. Imports within it are relative, since it is loaded as a
top-level package.
"""
