"""The worker's harness: its first version, and which of its skills a task gets."""

import re

from devfarm.v1.harness_pb2 import Harness, Skill

# It is left out for a worker that can run commands.
ONLY_CODE = "Write no tests and no explanation."
_FIRST_INSTRUCTIONS = (
    "You are a careful programmer. Do exactly what the task asks, with complete, working code. "
    + ONLY_CODE
)


def built_in_harness() -> Harness:
    return Harness(version=1, instructions=_FIRST_INSTRUCTIONS)


def is_named(skill: Skill, instructions: str) -> bool:
    return f"`{skill.name}`" in instructions


def matches(skill: Skill, task_text: str) -> bool:
    """An underscore parts words, so that `date` is found in `parse_date`."""
    return any(
        re.search(rf"(?<![^\W_]){re.escape(keyword)}(?![^\W_])", task_text, re.IGNORECASE)
        for keyword in filter(None, skill.keywords)
    )


def skills_for(harness: Harness, task_text: str) -> list[Skill]:
    return [
        skill
        for skill in harness.skills
        if is_named(skill, harness.instructions) and matches(skill, task_text)
    ]
