"""Cases for improvements, and a scripted worker whose code depends on its harness."""

import json

from tests.calculator import reply

RULE = "Mind the sign of every number."
FACT = "A magnitude is never negative."
SEALED = "zq-sealed-7431"
HELD_OUT = "zq-held-out-5512"

MAGNITUDE = f"""\
# Magnitude

Write `size(n)` in `size.py`. It gives the magnitude of a number.

## Acceptance

```pycon
>>> from size import size
>>> size(-len("{SEALED}"))
14
```
"""
DOUBLE = f"""\
# Double

Write `double(n)` in `double.py`, for {HELD_OUT}.

## Acceptance

```pycon
>>> from double import double
>>> double(21)
42
```
"""


def size(right):
    return reply(f"def size(n):\n    return {'abs(n)' if right else 'n'}\n", "size.py")


def double(right=True, padding=""):
    return reply(f"def double(n):\n    return n * {2 if right else 3}\n{padding}", "double.py")


def worker(mended_by=RULE, doubling=lambda edited: double()):
    """It gets `size` right only if told `mended_by`."""

    def answer(request):
        edited = mended_by in request.text
        return doubling(edited) if "double.py" in request.text else size(edited)

    return answer


def editors(rule=RULE, knowledge=""):
    """The composer keeps whatever the other two wrote."""

    def answer(request):
        if "keep_domain" in request.text:
            return json.dumps({"note": "Both.", "keep_invariant": True, "keep_domain": True})
        if '"knowledge"' in request.text:
            skill = {"name": "numbers", "keywords": ["magnitude"], "knowledge": knowledge}
            return json.dumps({"note": "It lacked a term."} | skill)
        return json.dumps({"note": "It forgot <b>signs</b>.", "rule": rule, "replaces": ""})

    return answer
