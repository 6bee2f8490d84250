"""Turns what the user typed into orders, refusing bad input before any process starts."""
