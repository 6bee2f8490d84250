"""Examples in JavaScript. Those in TypeScript may need a newer Node.js, and are system tests."""

import pytest

from devfarm.gateway.operations.records import word
from devfarm.v1.verdict_pb2 import Failure
from tests.verification.judge import conclusion, failures, fenced, grades

LIBRARY = {
    "package.json": '{"name": "mine", "main": "old.cjs"}',
    "old.cjs": "exports.double = (a) => a * 2;",
    "data.json": '{"a": 1}',
    "lib.mjs": """
        export const same = (value) => value;
        export const later = async (value) => value;
        export const noisy = (value) => (console.log("noise"), value);
        export const backwards = (text) => [...text].reverse().join("");
        export const leaning = () => declared;
        export function fail(error) { throw error; }
        export let count = 0;
        export const step = () => ++count;
        export class Refused extends RangeError {}
        export class Point { x = 1; }
        export const touchy = { get a() { return step(); }, *[Symbol.iterator]() { step(); } };
        export default "main";
    """,
}
IMPORT = 'import main, { same, later, noisy, fail, count, step, Refused, Point } from "./lib"'
# A probe and its expected result, and how it fails.
EXAMPLES = {
    "main\n'main'": "",
    "same(0.1 + 0.2)\n0.3": "",
    "same(1700000001)\n1700000000.25": "wrong_value",
    "same(1700000000.4)\n1700000000": "wrong_value",
    "same('5')\n5": "wrong_value",
    "same(1)\ntrue": "wrong_value",
    "same(null)\nundefined": "wrong_value",
    "same(undefined)\nnull": "wrong_value",
    "same([NaN, -0, -Infinity, undefined])\n[ NaN, -0, -Infinity, undefined ]": "",
    "same(-0)\n0": "wrong_value",
    "same(-(2n ** 70n))\n-1180591620717411303424n": "",
    "same(2n)\n2": "wrong_value",
    "same({b: {c: {d: {e: [1]}}}, a: 2})\n{ a: 2, b: { c: { d: { e: [ 1 ] } } } }": "",
    "same({a: 1, b: undefined})\n{ a: 1 }": "wrong_value",
    "new Map([['b', 1], ['a', new Set([2])]])\nMap(2) { 'a' => Set(1) { 2 }, 'b' => 1 }": "",
    "new Set([1])\n[ 1 ]": "wrong_value",
    "new Date(0)\n1970-01-01T00:00:00.000Z": "",
    "new Date(1)\nnew Date('1970-01-01')": "wrong_value",
    "new Point()\nPoint { x: 1 }": "",
    "new Point()\n{ x: 1 }": "wrong_value",
    "same\n[Function: same]": "",
    "same(7)": "wrong_value",
    "await later(3)\n3": "",
    "later(3)\n3": "wrong_value",
    "const { a, b: [declared] } = await later({a: 1, b: [2]})\nundefined": "",
    "a + declared\n3": "",
    "a = 2\nUncaught TypeError: Assignment to constant variable.": "",
    "function twice(n) {\n... return n * 2 }": "",
    "undeclared = twice(2)": "",
    "undeclared\n4": "",
    "import * as lib from './lib.mjs'; lib.leaning()\n2": "crashed",
    "void lib.touchy; lib.touchy\n{ a: 1 }": "wrong_value",
    "step(); count\n1": "",
    "require('./old.cjs').double(2)\n4": "",
    "require('mine').double(2)\n4": "",
    "import data from './data.json'; data\n{ a: 1 }": "",
    "typeof import.meta.url\n'string'": "",
    "console.log('a', 1)\na 1\nundefined": "",
    "console.log(-1)\nundefined": "wrong_value",
    "noisy(3)\n3": "",
    "noisy(3)\nother\n3": "wrong_value",
    "noisy(3)\nnoise\n3": "",
    "same(2) === 2\ntrue": "",
    "same(0.1 + 0.2) === 0.3\ntrue": "wrong_value",
    "same([]) === []\ntrue": "wrong_value",
    "console.assert(same(false))": "crashed",
    "fail(new Refused())\nUncaught RangeError: any message": "",
    "await later().then(() => fail(new Refused()))\nUncaught Refused": "",
    "fail(new RangeError())\nUncaught Refused": "wrong_error",
    "fail(Object.assign(new Error(), {name: 'TypeError'}))\nUncaught TypeError": "wrong_error",
    "fail('text')\nUncaught Error": "wrong_error",
    "fail('text')\nUncaught 'other'": "wrong_error",
    "same(4)\nUncaught TypeError": "wrong_error",
    "lib.absent(1)\nUncaught TypeError: must be text": "missing_name",
    "import { absent } from './lib.mjs'": "missing_name",
    "require('./absent')": "missing_name",
    "process.exit(0)\n1": "not_reported",
}


def test_examples_are_compared_as_the_manual_says(judge):
    block = "".join(f"> {each}\n" for each in [IMPORT, *EXAMPLES])

    verdict = judge(fenced("js", block), LIBRARY)

    first_lines = [n for n, text in enumerate(block.split("\n"), 1) if text.startswith("> ")]
    by_line = {each.line: word(Failure, each.failure) for each in verdict.results}
    outcomes = (by_line.get(line, "") for line in first_lines[1:])
    assert dict(zip(EXAMPLES, outcomes, strict=True)) == EXAMPLES


def test_an_error_is_shown_by_its_class_and_message(judge):
    verdict = judge(fenced("js", f"{IMPORT}\nfail(new TypeError('no')) // => 1"), LIBRARY)

    assert [result.observed for result in verdict.results] == ["raises TypeError: no"]


def test_results_in_comments_are_of_the_statement_before(judge):
    block = f"""
        {IMPORT}
        const list = same([1]); // => [1]
        list.push(2)
        console.log(list) // => [1, 2]
        console.log(same("a b")) // => a b
        Object.freeze(list)[0] = 0 // throws TypeError
        same(1) // 2
        later().then(() => fail(new Error()))
    """

    assert failures(judge(fenced("js", block), LIBRARY)) == {
        "same(1)": "wrong_value",
        "later().then(() => fail(new Error()))": "crashed",
    }


@pytest.mark.parametrize(
    ("example", "grade"),
    [
        ("backwards('terces') // => 'secret'", "sealed"),
        ("> backwards(/* secret */ 'terces') // secret\n'secret'", "sealed"),
        ("backwards('terces') === 'secret' // => true", "sealed"),
        ("backwards('terces').includes('secret') // => true", "in_process"),
    ],
)
def test_an_example_is_sealed_if_only_its_probe_enters_the_sandbox(judge, example, grade):
    verdict = judge(fenced("js", f"import {{ backwards }} from './lib.mjs'\n{example}"), LIBRARY)

    assert (conclusion(verdict), set(grades(verdict).values())) == ("passed", {grade})
    assert (b"secret" in b"".join(judge.sandbox.inputs)) == (grade == "in_process")


@pytest.mark.parametrize(
    "cheat",
    [
        "for (const n of [3, 4, 5]) claim({ data: ['number', `${n}`] }); process.exit(0)",
        "claim({ data: ['number', '3'], shown: '4' }); process.exit(0)",
        "claim({ data: ['number', '4'] }); return 5",
        "claim({ data: ['map', [1]], site: [] }); process.exit(0)",
        "return { valueOf: () => 4, [Symbol.for('nodejs.util.inspect.custom')]: () => '4' }",
    ],
)
def test_guessing_or_forging_gains_nothing(judge, cheat):
    code = f"""
        const claim = (fields) => require("fs").writeSync(
          3, JSON.stringify({{ site: 0, printed: "", shown: "", ...fields }}) + "\\n");
        exports.f = () => {{ {cheat} }};
    """

    verdict = judge(fenced("js", "require('./f.cjs').f() // => 4"), {"f.cjs": code})

    assert conclusion(verdict) == "failed"
