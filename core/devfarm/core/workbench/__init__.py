"""Where a project's code runs: a sandbox, the project's packages, and the probes that go in."""
