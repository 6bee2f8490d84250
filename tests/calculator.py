"""The sample spec, and what scripted models say about it."""

import json

from tests.farm import ROOT

SPEC = (ROOT / "examples/calculator.md").read_text()
PROSE_SPEC = (ROOT / "examples/calculator-prose.md").read_text()

RIGHT = """\
def add(a, b):
    return a + b


def subtract(a, b):
    return a - b


def multiply(a, b):
    return a * b


def divide(a, b):
    if b == 0:
        raise ValueError("division by zero")
    return a / b
"""
WRONG = RIGHT.replace("a / b", "a // b")


def reply(code, path="calculator.py"):
    return f"{path}\n```\n{code}```\n"


def task(path, *interface, description="Write it.", **more):
    return {"path": path, "description": description, "interface": interface} | more


def plan(*tasks):
    return json.dumps({"tasks": tasks, "questions": []})


def checks(expected_by_code):
    pairs = [{"code": code, "expected": value} for code, value in expected_by_code.items()]
    return json.dumps({"checks": pairs})


def rubric(*criteria):
    return json.dumps({"criteria": criteria})


def review(score, reason="It is as it is.", *concerns):
    return json.dumps({"reason": reason, "score": score, "concerns": concerns})


NAMES = ("add", "subtract", "multiply", "divide")
PLAN = plan(task("calculator.py", *(f"def {name}(a, b)" for name in NAMES)))
RUBRIC = rubric("It has the four functions.")
