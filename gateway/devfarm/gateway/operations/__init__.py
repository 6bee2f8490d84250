"""All that a person can have a farm do. Each operation returns data and prints nothing."""
