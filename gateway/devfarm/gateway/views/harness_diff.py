"""A change to a harness, as a patch of its Markdown files."""

import difflib

from devfarm.v1.harness_pb2 import Harness


def harness_diff(before: Harness, after: Harness) -> str:
    old, new = _files(before), _files(after)
    return "\n".join(
        line
        for path in old | new
        for line in difflib.unified_diff(
            old.get(path, []), new.get(path, []), f"a/{path}", f"b/{path}", lineterm=""
        )
    )


def _files(harness: Harness) -> dict[str, list[str]]:
    return {"instructions.md": harness.instructions.splitlines()} | {
        f"skills/{skill.name}.md": [
            f"Keywords: {', '.join(skill.keywords)}",
            "",
            *skill.text.splitlines(),
        ]
        for skill in harness.skills
    }
