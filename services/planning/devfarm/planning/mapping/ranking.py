"""Ranks a tree's files for a text. Every source file is skimmed; only the best are parsed."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from devfarm.core.context.outlines import Outline
from devfarm.core.context.topic import Topic, rarities, weight
from devfarm.core.grammars import grammar_of
from devfarm.core.home import home
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import looks_like_test
from devfarm.planning.mapping.imports import Modules
from devfarm.planning.mapping.maps import MapLine, MappedFile
from devfarm.planning.mapping.outline_cache import OutlineCache

MAX_FILE_BYTES = 1 << 20
BATCH_BYTES = 4 << 20
STUDIED_FILES, RELEVANT_FILES, CENTRAL_FILES = 40, 15, 5
SIGNATURES, IMPORTS = 30, 6

_VENDORED_OR_BUILT = re.compile(
    r"(^|/)(node_modules|_?vendor(ed)?|third[_-]party|site-packages|\.?venv|\.yarn|dist)/"
    r"|[.-](min|bundle)\.\w+$"
)
_DECLARED = re.compile(rb"(?:def|class|function|interface|const) +([\w$]+)")


class _Skimmed(NamedTuple):
    terms: tuple[bytes, ...]
    declared_names: tuple[str, ...]
    size: int


class _Studied(NamedTuple):
    best_score: float
    imported_files: list[str]
    imports: tuple[str, ...]
    signatures: tuple[tuple[MapLine, ...], ...]


def symbol_cache() -> Path:
    return home() / "cache" / "planning-symbols"


def rank_files(trees: Trees, tree: str, text: str, cache_folder: Path) -> list[MappedFile]:
    """The files that matter to the text, best first, and then a few central ones."""
    with closing(OutlineCache(cache_folder)) as cache:
        return _Survey(cache, trees, tree, Topic(text)).ranked()


class _Survey:
    def __init__(self, cache: OutlineCache, trees: Trees, tree: str, topic: Topic) -> None:
        self._cache, self._trees, self._tree, self._topic = cache, trees, tree, topic
        self._entries = trees.entries(tree)
        paths = [
            path
            for path, entry in self._entries.items()
            if entry.is_file and entry.size <= MAX_FILE_BYTES
            if path.isprintable() and not _VENDORED_OR_BUILT.search(path)
        ]
        parsable = dict.fromkeys(filter(grammar_of, paths))
        others = [path for path in paths if path not in parsable]
        self._sources = {path: self._skim(path, source) for path, source in self._read(parsable)}
        self._paths = [*self._sources, *others]
        self._modules = Modules(self._sources)
        self._rarity = rarities(
            [*(file.terms for file in self._sources.values()), *map(topic.terms_in, others)]
        )
        self._total = weight(self._rarity, self._rarity) or 1
        self._declarers = Counter(n for file in self._sources.values() for n in file.declared_names)
        self._namesakes = Counter(map(posixpath.basename, self._paths))
        self._studied: dict[str, _Studied] = {}

    def ranked(self) -> list[MappedFile]:
        promising = self._best_first({path: self._score(path) for path in self._paths})
        self._study(promising[:STUDIED_FILES])
        scores = self._spread({path: self._score(path) for path in self._studied})
        floor = max(scores.values(), default=0) / 4
        relevant = [
            path for path in self._best_first(scores)[:RELEVANT_FILES] if scores[path] > floor
        ]
        importers = Counter(p for file in self._studied.values() for p in file.imported_files)
        rest = {*self._studied, *importers} - {*relevant}
        chosen = relevant + self._best_first({p: importers[p] for p in rest})[:CENTRAL_FILES]
        self._study(path for path in chosen if path not in self._studied)
        return [
            MappedFile(path, path in relevant, file.imports, file.signatures)
            for path, file in ((path, self._studied[path]) for path in chosen)
        ]

    def _read(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Leaves out binary files and minified source."""
        batches: list[list[str]] = [[]]
        size = 0
        for path in paths:
            size += self._entries[path].size
            if size > BATCH_BYTES:
                batches.append([])
                size = self._entries[path].size
            batches[-1].append(path)
        for batch in batches:
            for path, content in self._trees.read(self._tree, batch).items():
                is_minified = len(content) > 2000 + 300 * content.count(b"\n") and grammar_of(path)
                if b"\0" not in content[:8000] and not is_minified:
                    yield path, content

    def _skim(self, path: str, source: bytes) -> _Skimmed:
        terms = self._topic.terms_in(source) | self._topic.terms_in(path)
        declared = {name.decode() for name in _DECLARED.findall(source)}
        return _Skimmed(tuple(terms), tuple(declared & self._topic.names.keys()), len(source))

    def _study(self, paths: Iterable[str]) -> None:
        for path, source in self._read(paths):
            outline = Outline([], [])
            if grammar := grammar_of(path):
                outline = self._cache.outline(grammar, self._entries[path].object_id, source)
            scores = self._topic.scores(path, outline, source, self._rarity)
            imported = [(each.module, self._modules.files(path, each)) for each in outline.imports]
            # The project's own modules say more than the standard library's.
            modules = dict.fromkeys(name for name, _ in sorted(imported, key=lambda i: not i[1]))
            self._studied[path] = _Studied(
                max(scores, default=0),
                sorted({file for _, files in imported for file in files} - {path}),
                tuple(name for name in modules if name != "__future__")[:IMPORTS],
                _signatures(outline, scores),
            )

    def _score(self, path: str) -> float:
        """A guess from the file's words, until its definitions have been studied."""
        score = self._path_score(path)
        if file := self._sources.get(path):
            words = weight(file.terms, self._rarity) / self._total / (1 + file.size / 40_000) ** 0.5
            names = [self._topic.names[n] / self._declarers[n] ** 0.5 for n in file.declared_names]
            score += words / 2 + math.fsum(names) / max(len(names), 1) ** 0.5 / 2
        if path in self._studied:
            score += self._studied[path].best_score
        return (score / 3 if score and looks_like_test(path) else score) + self._mention(path)

    def _path_score(self, path: str) -> float:
        module = posixpath.splitext(path)[0].removesuffix("/__init__").removesuffix("/index")
        folder, name = posixpath.split(module)
        in_name = self._topic.terms_in(name)
        words = weight(in_name, self._rarity) * self._topic.share_of(name) if in_name else 0
        score = (words + weight(self._topic.terms_in(folder), self._rarity) / 2) / self._total
        if path in self._sources and name in self._topic.names:
            is_qualified = folder and posixpath.basename(folder) in self._topic.qualifiers[name]
            # A bare name more likely means a definition, if there is one, than a module.
            alone = 0 if name in self._declarers else 0.5
            score += self._topic.names[name] * (1.5 if is_qualified else alone)
        return score

    def _mention(self, path: str) -> float:
        """A path that the text gives outranks anything that could be inferred from its words."""
        parts = path.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        given = next((ending for ending in endings if ending in self._topic.paths), "")
        if "/" in given or (given == path and "." in path):
            return 6 if given == path else 4
        is_file_name = "." in given or (given == path and given in self._topic.names)
        return 3 / self._namesakes[given] ** 0.5 if is_file_name else 0

    def _spread(self, scores: Mapping[str, float]) -> dict[str, float]:
        """What the best files import, and what imports them, matters a little too."""
        gains: dict[str, float] = {}
        for path in self._best_first(scores)[:3]:
            imported = self._studied[path].imported_files
            importers = [p for p, file in self._studied.items() if path in file.imported_files]
            for neighbours, share in ((imported, 0.3), (importers, 0.15)):
                for other in neighbours:
                    lead = scores[path] - scores.get(other, 0)
                    gain = share * lead / max(1, len(neighbours) / 3)
                    gains[other] = max(gain, gains.get(other, 0))
        return {path: scores.get(path, 0) + gains.get(path, 0) for path in {*scores, *gains}}

    def _best_first(self, scores: Mapping[str, float]) -> list[str]:
        """Among equals, source comes first, and the nearer the root the better."""
        return sorted(scores, key=lambda p: (-scores[p], p not in self._sources, p.count("/"), p))


def _signatures(outline: Outline, scores: list[float]) -> tuple[tuple[MapLine, ...], ...]:
    chains = []
    places = {each: place for place, each in enumerate(outline.definitions)}
    for each, score in zip(outline.definitions, scores, strict=True):
        chain = [*outline.enclosing(each), each]
        is_detail = each.kind == "value" or each.name.startswith(("_", "#"))
        lines = tuple((places[d], "  " * n + d.signature) for n, d in enumerate(chain, 1))
        chains.append((-score, is_detail, len(chain), lines))
    return tuple(lines for *_, lines in sorted(chains)[:SIGNATURES])
