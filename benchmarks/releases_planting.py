"""Makes a release's patches, judging each by the project's own command and never by the farm."""

import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from benchmarks.mutations import Mutation, mutations_of
from benchmarks.releases_checkout import Checkout, Ran
from benchmarks.releases_list import ANSWER

REGRESSIONS = 5
_SEED = 1
_MOST_TRIES = 80
# As pytest and unittest name a failure. Under another tool, the base has to pass.
_FAILURE = re.compile(r"^(?:FAILED|ERROR) ([^\s(]\S*)|^(?:FAIL|ERROR): (.+)", re.MULTILINE)


class UnfitError(Exception):
    """The release, as it is listed, cannot tell a right verdict from a wrong one."""


@dataclass(frozen=True)
class Planting:
    harmless: str
    # The same change in other words, so that no result for the patched tree can be used again.
    reworded: str
    # Each patch by the mutation that it holds.
    regressions: dict[str, str]
    old_failures: list[str]
    own_seconds: float


def planting_of(checkout: Checkout) -> Planting:
    release = checkout.release
    recipe = (release.command, release.sources, release.spec, release.function(), _SEED)
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    kept = checkout.folder / f"planting-{digest}.json"
    if not kept.exists():
        kept.write_text(json.dumps(asdict(_plant(checkout)), indent=1))
    return Planting(**json.loads(kept.read_text()))


def with_function(checkout: Checkout, *, reworded: bool = False) -> dict[str, str]:
    release = checkout.release
    return {release.target: checkout.read(release.target) + release.function(reworded=reworded)}


def failures(ran: Ran) -> set[str]:
    if ran.status == 0:
        return set()
    return {"".join(groups) for groups in _FAILURE.findall(ran.output)}


def newly_fails(base: Ran, patched: Ran) -> bool:
    if patched.status in (0, None):
        return False
    return base.status == 0 or bool(failures(patched) - failures(base))


def _plant(checkout: Checkout) -> Planting:
    command = checkout.release.command
    base = checkout.run(command)
    if base.status != 0 and not failures(base):
        raise UnfitError(f"`{command}` does not run:\n{base.output[-2000:]}")
    if _meets_spec(checkout, {}):
        raise UnfitError("the spec's check passes on the base")
    harmless = with_function(checkout)
    if not _meets_spec(checkout, harmless):
        raise UnfitError(f"the harmless patch does not pass `{checkout.release.check}`")
    with checkout.changed(harmless):
        patched = checkout.run(command)
    if (patched.status, failures(patched)) != (base.status, failures(base)):
        raise UnfitError(f"the harmless patch changes what fails:\n{patched.output[-2000:]}")
    return Planting(
        _patch(checkout, harmless),
        _patch(checkout, with_function(checkout, reworded=True)),
        _regressions(checkout, base, harmless),
        sorted(failures(base)),
        round(patched.seconds, 2),
    )


def _regressions(checkout: Checkout, base: Ran, harmless: dict[str, str]) -> dict[str, str]:
    command, limit = checkout.release.command, 5 + 3 * base.seconds
    kept: dict[Mutation, str] = {}
    for mutation in _candidates(checkout, kept):
        source = harmless.get(mutation.path) or checkout.read(mutation.path)
        files = harmless | {mutation.path: mutation.applied_to(source)}
        if not _meets_spec(checkout, files, limit):
            continue
        with checkout.changed(files):
            # Twice, since a flaky test is no catch.
            caught = all(newly_fails(base, checkout.run(command, limit)) for _ in range(2))
        if caught:
            kept[mutation] = _patch(checkout, files)
        if len(kept) == REGRESSIONS:
            return {str(mutation): patch for mutation, patch in kept.items()}
    raise UnfitError(f"its tests caught only {len(kept)} mutations")


def _candidates(checkout: Checkout, kept: dict[Mutation, str]) -> Iterator[Mutation]:
    """In a seeded order that turns to the files, and keeps to the lines, not yet used."""
    paths = filter(checkout.release.is_source, checkout.repo.git("ls-files").splitlines())
    pool = [mutation for path in paths for mutation in mutations_of(path, checkout.read(path))]
    random.Random(f"{_SEED} {checkout.release.name}").shuffle(pool)
    tries: Counter[str] = Counter()
    while pool and tries.total() < _MOST_TRIES:
        # A file is given up for one that is used already once three tries have come to nothing.
        used = Counter(mutation.path for mutation in kept)
        chosen = min(pool, key=lambda each: used[each.path] + tries[each.path] // 3)
        tries[chosen.path] += 1
        pool = [each for each in pool if (each.path, each.line) != (chosen.path, chosen.line)]
        yield chosen


def _meets_spec(checkout: Checkout, files: dict[str, str], limit: float = 300) -> bool:
    with checkout.changed(files):
        ran = checkout.run(checkout.release.check, limit)
    return ran.status == 0 and ran.output.strip() == ANSWER


def _patch(checkout: Checkout, files: dict[str, str]) -> str:
    with checkout.changed(files):
        return checkout.repo.git("diff")
