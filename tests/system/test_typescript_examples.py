"""Examples for Node.js through a whole run, on a Node.js that may have to be fetched."""

import pytest

from tests.calculator import reply
from tests.farm import DIRECT

SPEC = """\
Make `src/tally.ts` export `tally` and its type `Counts`. No words is a `RangeError`.

```ts
await tally(["x"]) // => new Map([["x", 1]])
```

## Acceptance

```ts
import { tally, Counts } from "./src/tally.js";
import type { Absent } from "./src/absent.ts";
import { Step } from "./src/step";

interface Given { words: string[] }
enum Size { Small }
const given = { words: ["a", "b", "a"] } satisfies Given;
const counts: Counts = await tally(given.words); // => new Map([["a", 2], ["b", 1]])
counts.get("a")! + Step.One + Size.Small; // => 3
await tally([] as string[]); // throws RangeError
```
"""
TALLY = """\
import { Step } from "./step.js";

export type Counts = Map<string, number>;
export async function tally(words: string[]): Promise<Counts> {
  if (!words.length) throw new RangeError("no words");
  const counts: Counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + Step.One);
  return counts;
}
"""
PROJECT = {
    "spec.md": SPEC,
    "package.json": '{"type": "module"}',
    "tsconfig.json": "{}",
    "src/step.ts": "export enum Step { One = 1 }\n",
}


def test_the_worker_runs_public_examples_and_sealed_ones_judge_it(private_devfarm, repo):
    repo.commit(PROJECT)
    drafts = [TALLY.replace("?? 0", "?? 5"), TALLY.replace("RangeError", "TypeError"), TALLY]
    private_devfarm.model.script("coder", *(reply(each, "src/tally.ts") for each in drafts))

    done = private_devfarm("run", "spec.md", *DIRECT, "--json")

    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 2), done.stderr
    _, repair, retry = (each.text for each in private_devfarm.model.requests("coder"))
    assert "not Map(1) { 'x' => 6 }" in repair
    assert "given.words" not in repair + retry


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"src/tsconfig.build.json": "{}"}, "passed"),
        ({"package.json": '{"type": "module", "peerDependencies": {"vite": "*"}}'}, "passed"),
        ({}, "failed"),
    ],
)
def test_code_is_read_as_a_compiler_would_only_where_there_is_one(devfarm, repo, files, outcome):
    repo.commit({path: text for path, text in PROJECT.items() if path != "tsconfig.json"} | files)
    repo.git("switch", "--quiet", "--create", "work")
    repo.commit({"src/tally.ts": TALLY})

    done = devfarm("verify", "spec.md", "--branch=work", "--base=main", "--review=off", "--json")

    assert done.json["outcome"] == outcome, done.stderr
