"""The command line's side of each operation: what it prints, and its exit status."""
