"""What may cross to the other side. Nothing here does I/O."""
