// Runs one file of node:test tests, then checks that must fail. It is also the reporter, which
// writes to file descriptor 3. Its orders are the file and the names to give those checks.
import assert from "node:assert";
import { readFileSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import runner from "node:test";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";

// Taken now, before a test can mock them.
const [write, stringify, test] = [writeSync, JSON.stringify, runner.test];

const { file, canaries } = JSON.parse(readFileSync(process.env.DEVFARM_ORDERS, "utf8"));

function report(fields) {
  write(3, `\n${stringify(fields)}\n`);
}

function why(error) {
  const cause = error?.cause ?? error;
  const text = cause?.message ? `${cause.name}: ${cause.message}` : String(cause ?? "");
  return { why: text.slice(0, 1000), detail: inspect(cause).slice(0, 8000) };
}

export default async function* reporter(events) {
  const names = [];
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.length = data.nesting;
      names.push(data.name);
    } else if (type === "test:diagnostic" && /generated asynchronous activity/.test(data.message)) {
      // An error that came after its test had ended fails the file, as under `node --test`.
      report({ unloaded: file, outcome: "failed", why: data.message });
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, type: kind } = data.details;
      const skipped = data.skip !== undefined || data.todo !== undefined;
      // The tests inside it answer for themselves.
      const failed = type === "test:fail" && error?.failureType !== "subtestsFailed";
      if (kind !== "suite" || failed || skipped) {
        report({
          ended: [file, ...names.slice(0, data.nesting), data.name].join("::"),
          outcome: skipped ? "skipped" : failed ? "failed" : "passed",
          ...why(error),
        });
      }
    }
  }
}

export async function main() {
  const path = (process.argv[1] = resolve(process.env.DEVFARM_TREE, file));
  [assert, assert.strict, runner].forEach(Object.freeze);
  try {
    await import(pathToFileURL(path));
    if (process.exitCode) throw new Error(`it set the exit code to ${process.exitCode}`);
  } catch (error) {
    report({ unloaded: file, outcome: "failed", ...why(error) });
  }
  // Last, and found as the tests find it, so that they meet what the code has done to it by then.
  const require = createRequire(path);
  const doomed = [
    () => require("node:assert").equal(1, 2),
    () => require("assert").deepStrictEqual([1], [2]),
    () => require("node:assert/strict").throws(() => {}),
    (context) => (context.assert ?? assert).ok(false),
  ];
  // The tests could have been given a runner that does nothing.
  if (require("node:test") === runner) {
    canaries.forEach((name, number) => test(name, doomed[number]));
  }
}
