"""The farm's own worker: what its model is told, and how a draft is tried."""
