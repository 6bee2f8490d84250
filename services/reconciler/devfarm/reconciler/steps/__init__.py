"""What each step does: it reads trees, calls a layer, and changes the run in hand."""
