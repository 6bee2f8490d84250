"""Makes it a fault for a coroutine of the product's to wait for a program, or to sleep.

The tests put this folder on the PYTHONPATH of every farm that they start, and load it themselves.
"""

import functools
import subprocess
import sys
import time

# inspect.CO_COROUTINE and CO_ASYNC_GENERATOR. That module is slow to import.
_IS_ASYNC = 0x80 | 0x200


def _refused_on_a_loop(blocking):
    @functools.wraps(blocking)
    def call(*arguments, **options):
        frame = caller = sys._getframe(1)
        while frame and not frame.f_code.co_flags & _IS_ASYNC:
            frame = frame.f_back
        if frame and all(f.f_globals["__name__"].startswith("devfarm.") for f in (frame, caller)):
            raise AssertionError(f"{frame} blocks its event loop with {arguments}")
        return blocking(*arguments, **options)

    return call


subprocess.run = _refused_on_a_loop(subprocess.run)
time.sleep = _refused_on_a_loop(time.sleep)
