"""Decides from counts alone whether a harness is better."""
