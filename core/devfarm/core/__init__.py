"""What two or more processes need."""
