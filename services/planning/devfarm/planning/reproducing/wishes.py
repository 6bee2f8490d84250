"""Reads what a check writer's reply asks for. All of it is done, or none."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from devfarm.core.spec.blocks import Block, Kind, read_blocks
from devfarm.core.spec.forms import form_of, source_of
from devfarm.core.text import one_line
from devfarm.v1.checks_pb2 import Check

_MOST_CHECKS = 4
_MOST_LOOKUPS = 8


class UnusableReplyError(Exception):
    pass


@dataclass
class Wishes:
    reads: list[str] = field(default_factory=list)
    searches: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    # None until the model ends the work.
    kept: list[str] | None = None


def read_wishes(
    reply: str, is_complete: bool, keepable: Collection[str], *, may_only_keep: bool
) -> Wishes:
    if not is_complete:
        raise UnusableReplyError("It was cut off. Write less.")
    wishes = Wishes()
    for block in read_blocks(reply):
        if block.kind is Kind.FENCED:
            _add(wishes, block)
    goes_on = bool(wishes.reads or wishes.searches or wishes.checks)
    if wishes.kept is None and not goes_on:
        raise UnusableReplyError("It has no fenced block that reads, searches, checks or keeps.")
    if goes_on and (may_only_keep or wishes.kept is not None):
        raise UnusableReplyError("It is time to keep." if may_only_keep else "`keep` stands alone.")
    if strays := [name for name in wishes.kept or [] if name not in keepable]:
        raise UnusableReplyError(f"{one_line(strays[0], 40)} is no check that may be kept.")
    if len(wishes.checks) > _MOST_CHECKS or len(wishes.reads + wishes.searches) > _MOST_LOOKUPS:
        raise UnusableReplyError(
            f"A reply may have {_MOST_CHECKS} checks, and {_MOST_LOOKUPS} reads and searches."
        )
    return wishes


def _add(wishes: Wishes, block: Block) -> None:
    lines = [line.strip() for line in block.text.split("\n") if line.strip()]
    if block.is_left_open:
        raise UnusableReplyError("A fence is left open. Use four backticks round three.")
    if block.label == "read":
        wishes.reads += lines
    elif block.label == "search":
        wishes.searches += lines
    elif block.label == "keep":
        wishes.kept = [*(wishes.kept or []), *re.findall(r"[\w-]*\w", block.text)]
    elif form := form_of(block):
        wishes.checks.append(Check(form=form, source=source_of(block)))
    else:
        raise UnusableReplyError(
            f"The block at line {block.start + 1} is not `read`, `search`, `keep` or a check in "
            "one of the forms given. Put nothing else in a fence."
        )
