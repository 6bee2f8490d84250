from devfarm.planning.interface import signatures_in


def test_bodies_calls_and_imports_are_no_part_of_an_interface():
    listed = [
        "from calculator import Calculator",
        "class Calculator: def __init__(self): pass",
        "def add(self, x: int, y: int) -> int: return x + y",
        "async def fetch(url):\n    ...",
        "halve(number)",
        "app = FastAPI()",
        "calculator.add(2, 3)",
        "print(calculator.subtract(5, 1))",
        "import",
    ]

    assert list(signatures_in(listed, "python")) == [
        "class Calculator",
        "def Calculator.add(self, x: int, y: int) -> int",
        "async def fetch(url)",
        "def halve(number)",
        "app = FastAPI()",
    ]


def test_another_languages_headers_are_kept_as_they_are():
    listed = ["export function count(text: string): number", "import fs from 'fs'"]

    assert list(signatures_in(listed, "typescript")) == listed[:1]
