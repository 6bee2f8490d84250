"""What callers can ask: the Runs and Improvements services, and the gauges."""
