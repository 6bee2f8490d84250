"""The database, and the trees in it. Every write to a run is made under its lease."""
