"""How far a float may be from the one that an example shows."""

import re

_FLOAT = re.compile(r"(?i)(?<![\w.])(?=\.?\d)[\d_]*(?=[.e])(?:\.([\d_]*))?(?:e([+-]?\d{1,4}))?")


class Margins:
    """Enough for the noise of arithmetic, and never enough to change a digit that is written."""

    def __init__(self, written: str) -> None:
        self._margins: dict[float, float] = {}
        for found in _FLOAT.finditer(written):
            if found[1] is None and found[2] is None:
                continue
            number = float(found[0].replace("_", ""))
            last_place = int(found[2] or 0) - len((found[1] or "").replace("_", ""))
            # The absolute margin is for zero alone; it would make all tiny numbers the same.
            margin = min(number * 1e-9 or 1e-12, float(f"0.5e{last_place}"))
            self._margins[number] = min(margin, self._margins.get(number, margin))

    def of(self, wanted: float) -> float:
        """0 for a number that is written as an integer."""
        return self._margins.get(abs(wanted), 0)

    def allow(self, wanted: float, got: float) -> bool:
        return wanted == got or abs(wanted - got) < self.of(wanted)
