"""Improvements: runs that try harnesses on cases. And what a person then decides."""
