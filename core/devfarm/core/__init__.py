"""What two or more processes need."""

import atexit
import gc

# Every process imports this first. Left alone, it would keep looking for garbage among the modules
# that it loads, and again as it exits.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
