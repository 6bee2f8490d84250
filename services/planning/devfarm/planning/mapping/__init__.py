"""The map of a repository that the planner is shown: its files, ranked for the spec."""
