import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from devfarm.core import grammars
from devfarm.core.models import estimate_tokens
from devfarm.core.trees import LINK, SUBMODULE, Entry, Trees, private_repository
from devfarm.planning.mapping import outline_cache, ranking
from devfarm.planning.mapping.maps import render_map
from devfarm.planning.mapping.ranking import rank_files

SHOP = {
    "README.md": "A shop.\n",
    "deploy/nginx.conf": "server {}\n",
    "src/shop/__init__.py": "",
    "src/shop/money.py": "class Money:\n    def rounded(self):\n        pass\n",
    "src/shop/cart.py": (
        "import json\nfrom .money import Money\n\n"
        "class Cart:\n    def add(\n        self,\n        item: str,\n    ) -> None:  # in place\n"
        "        pass\n"
    ),
    "src/shop/wishes.py": "class Wishes:\n    def add(self, item):\n        pass\n",
    "src/shop/tax.py": (
        "from shop import money\n\n"
        'def levy(amount):\n    """Works out the customs duty on imported goods."""\n'
    ),
    "src/shop/checkout.py": "from shop.tax import levy\n\ndef pay():\n    levy(1)\n    levy(2)\n",
    "tests/test_tax.py": "def levy():\n    pass\n",
    "web/banner.ts": (
        'import { clock } from "./time/index.js";\n'
        "export interface Banner { text: string }\n"
        "export const showCookieBanner = (text: string): void => {};\n"
    ),
    "web/time/index.ts": "export function clock() {}\n",
    "web/server.js": (
        'const zip = require("./zip");\nexports.listen = function (port) {};\n'
        "setTimeout(() => { const local = 1; });\n"
    ),
    "web/zip.js": "",
}


def tree_of(trees, files):
    entries = {p: c if isinstance(c, Entry) else trees.store(c.encode()) for p, c in files.items()}
    return trees.changed(trees.git.line("mktree"), entries)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    return Trees(private_repository(tmp_path_factory.mktemp("repository")))


@pytest.fixture(scope="module")
def shop(trees):
    return tree_of(trees, SHOP)


@pytest.fixture
def rank(trees, shop, tmp_path):
    return lambda text, tree=shop: rank_files(trees, tree, text, tmp_path / "cache")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("Call `levy` in `src/shop/wishes.py`.", "src/shop/wishes.py"),
        ("Tidy up cart.py.", "src/shop/cart.py"),
        ("Tidy up `shop.checkout`.", "src/shop/checkout.py"),
        ("`levy` must refuse a negative number.", "src/shop/tax.py"),
        ("`Wishes.add` ignores repeats.", "src/shop/wishes.py"),
        ("`Cart.add` ignores repeats.", "src/shop/cart.py"),
        ("Customs duties are too high.", "src/shop/tax.py"),
        ("Ask before setting cookies.", "web/banner.ts"),
        ("Turn on compression in nginx.", "deploy/nginx.conf"),
    ],
)
def test_the_file_that_the_text_is_about_comes_first(rank, text, path):
    first = rank(text)[0]
    assert (first.path, first.relevant) == (path, True)


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("`Cart`", ["src/shop/cart.py", "src/shop/money.py"]),
        ("Customs", ["src/shop/tax.py", "src/shop/money.py"]),
        ("`pay`", ["src/shop/checkout.py", "src/shop/tax.py"]),
        ("`showCookieBanner`", ["web/banner.ts", "web/time/index.ts"]),
        ("`listen`", ["web/server.js", "web/zip.js"]),
    ],
)
def test_what_the_best_file_imports_is_relevant_too(rank, text, paths):
    assert [file.path for file in rank(text) if file.relevant] == paths


def test_an_unrelated_text_gets_a_few_central_files_with_the_most_imported_first(rank):
    files = rank("Bake a quiche.")
    assert [file.relevant for file in files] == [False] * 5
    assert files[0].path == "src/shop/money.py"


def test_only_ordinary_text_files_are_mapped(rank, trees):
    source = "function levy() {}\n"
    files = {
        "levy.js": source,
        "levy.png": "\0levy",
        "levy.min.js": source,
        "packed.js": "function levy(){};" * 500,
        "huge.js": source * 60_000,
        "node_modules/levy/index.js": source,
        "vendor/levy.js": source,
        "link.js": trees.store(b"levy.js", LINK),
        "levy": Entry(SUBMODULE, "1" * 40),
    }
    assert [file.path for file in rank("`levy`", tree_of(trees, files))] == ["levy.js"]


def test_an_empty_tree_has_an_empty_map(rank, trees):
    assert render_map(rank("`levy`", tree_of(trees, {})), 500) == ""


def test_broken_source_with_odd_bytes_is_still_mapped(rank, trees):
    source = trees.store(b"\xef\xbb\xbfdef levy():\r\n    '\xff'\r\n\r\nclass (:\r\n")
    files = rank("`levy` \udcff", tree_of(trees, {"größe.py": source}))
    assert render_map(files, 100) == "größe.py\n  def levy()"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            "`Cart`",
            [
                "src/shop/cart.py",
                "  imports .money, json",
                "  class Cart",
                "    def add(self, item: str) -> None",
            ],
        ),
        (
            "`showCookieBanner`",
            [
                "web/banner.ts",
                "  imports ./time/index.js",
                "  export interface Banner",
                "    text: string",
                "  export const showCookieBanner = (text: string): void =>",
            ],
        ),
        ("`listen`", ["web/server.js", "  imports ./zip", "  exports.listen = function (port)"]),
    ],
)
def test_a_map_shows_a_path_with_its_imports_and_signatures(rank, text, lines):
    assert render_map(rank(text)[:1], 500).splitlines() == lines


def test_a_tight_map_keeps_the_signature_that_matters(rank, trees):
    source = "".join(f"def step_{number}():\n    pass\n" for number in range(100))
    files = rank("`step_77`", tree_of(trees, {"steps.py": source}))
    assert render_map(files, 16) == "steps.py\n  def step_77()"


def test_a_map_is_never_over_budget(rank):
    files = rank("Add customs duty to the cart and show a banner.")
    for budget in range(300):
        assert estimate_tokens(render_map(files, budget)) <= budget


def test_few_files_are_parsed_and_none_twice(rank, monkeypatch):
    parsed, parse = [], grammars.parse
    monkeypatch.setattr(grammars, "parse", lambda *given: parsed.append(given) or parse(*given))
    monkeypatch.setattr(ranking, "STUDIED_FILES", 1)
    first = rank("`Wishes`")
    assert parsed == [("python", SHOP["src/shop/wishes.py"].encode())]
    assert rank("`Wishes`") == first
    assert len(parsed) == 1


def test_small_batches_give_the_same_ranking(rank, monkeypatch):
    whole = rank("`levy`")
    monkeypatch.setattr(ranking, "BATCH_BYTES", 100)
    assert rank("`levy`") == whole


def test_a_damaged_cache_is_made_again(rank, tmp_path):
    first = rank("`levy`")
    for file in (tmp_path / "cache").iterdir():
        file.write_text("[[1], ")
    assert rank("`levy`") == first


def test_a_cache_that_cannot_be_written_is_done_without(rank, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert rank("`levy`")[0].path == "src/shop/tax.py"


def test_mappers_share_a_cache_that_stays_within_its_size(rank, tmp_path, monkeypatch):
    monkeypatch.setattr(outline_cache, "MAX_BYTES", 3 * 4096)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(rank, ["`levy`"] * 4))
    assert results == [rank("`levy`")] * 4
    assert len(list((tmp_path / "cache").iterdir())) == 3


def test_importing_the_package_does_not_load_tree_sitter():
    code = "import sys, devfarm.planning.mapping.ranking; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
