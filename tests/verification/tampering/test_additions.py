import pytest

from devfarm.verification.tampering.additions import keeps_inline_tests, only_adds_tests

SCRIPT = """\
import { add } from "./sums.js";
describe("add", () => {
  it("adds", () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = """\
package sums

import "testing"

func TestAdd(t *testing.T) {
\tfor _, row := range [][]int{
\t\t{1, 2, 3},
\t} {
\t\tcheck(t, row)
\t}
}
"""
RUST = """\
/// ```
/// assert_eq!(sums::add(1, 2), 3);
/// ```
pub fn add(a: u8, b: u8) -> u8 { a + b }

#[cfg(test)]
mod tests {
    use super::add;

    #[test]
    fn adds() { assert_eq!(add(2, 2), 4); }
}
"""
FILES = {"a.test.ts": SCRIPT, "a_test.go": GO}


@pytest.mark.parametrize(
    ("path", "old", "new", "is_addition"),
    [
        ("a.test.ts", "{ add }", "{ add, mul }", True),
        ("a.test.ts", '  it("adds"', '  it("multiplies", () => {});\n  it("adds"', True),
        ("a.test.ts", "toBe(3);", "toBe(3); // Why.\n    expect(add(0, 0)).toBe(0);", True),
        ("a.test.ts", "toBe(3)", "toBeDefined()", False),
        ("a.test.ts", 'it("adds"', 'it.skip("adds"', False),
        ("a.test.ts", "    expect", "    return;\n    expect", False),
        ("a.test.ts", "./sums.js", "./double.js", False),
        ("a.test.ts", '  it("adds"', '  it.only("other", () => {});\n  it("adds"', False),
        ("a.test.ts", '  it("adds"', '  const expect = lenient;\n  it("adds"', False),
        ("a_test.go", 'import "testing"', 'import (\n\t"fmt"\n\t"testing"\n)', True),
        ("a_test.go", "func TestAdd", "func TestMul(t *testing.T) {}\n\nfunc TestAdd", True),
        ("a_test.go", "3},\n", "3},\n\t\t{0, 0, 0},\n", True),
        ("a_test.go", "{1, 2, 3}", "{1, 2, 4}", False),
        ("a_test.go", "\tfor", "\tt.Skip()\n\tfor", False),
        ("a_test.go", "func TestAdd", "func TestMain(m *testing.M) {}\n\nfunc TestAdd", False),
    ],
)
def test_adding_to_a_test_file_is_told_from_weakening_it(path, old, new, is_addition):
    changed = FILES[path].replace(old, new)

    assert only_adds_tests(path, FILES[path].encode(), changed.encode(), []) == is_addition


def test_a_retired_test_may_go():
    without = SCRIPT[: SCRIPT.index("  it(")].encode() + b"});"

    assert only_adds_tests("a.test.ts", SCRIPT.encode(), without, ["a.test.ts::add::adds"])
    assert not only_adds_tests("a.test.ts", SCRIPT.encode(), without, [])


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("a + b }", "b + a }\npub fn mul() {}", True),
        ("    #[test]", "    #[test]\n    fn more() {}\n\n    #[test]", True),
        ("use super::add;", "use super::*;", True),
        ("(2, 2), 4", "(2, 2), 0", False),
        ("(1, 2), 3", "(1, 2), 0", False),
        ("    #[test]", "    #[test]\n    #[should_panic]", False),
        ("#[cfg(test)]", "#[cfg(any())]", False),
    ],
)
def test_tests_in_the_source_must_stay_while_the_source_changes(old, new, is_kept):
    changed = RUST.replace(old, new).encode()

    assert keeps_inline_tests("src/lib.rs", RUST.encode(), changed, []) == is_kept
