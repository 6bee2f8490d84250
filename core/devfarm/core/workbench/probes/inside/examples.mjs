// Runs the probes of one block, read from standard input, and reports on file descriptor 3.
import { ok } from "node:assert";
import { readFileSync, writeSync } from "node:fs";
import Module from "node:module";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { EXAMPLE, describeError, describeValue } from "./observing.mjs";

// Taken now, before the code under test can replace them.
const [write, stringify, nextTurn] = [writeSync, JSON.stringify, setImmediate];
const exit = process.reallyExit.bind(process);
const { defineProperties, defineProperty, getOwnPropertyDescriptors } = Object;

const { probes, strict, typed } = JSON.parse(readFileSync(0, "utf8"));
const filename = resolve(`${EXAMPLE}.cjs`);
// What the examples declare. Were it global, the code under test could lean on it.
const scope = Object.create(null);
// The real `console.assert` only complains, so an example that used it could never fail.
scope.console = Object.create(console, { assert: { value: (holds) => ok(holds) } });
const unhandled = new Map();
let printed = "";

scope.$probe = {
  meta: { url: pathToFileURL(filename).href, dirname: resolve(), filename },
  // Lets later examples use this one's declarations, through their getters and setters.
  keep: (accessors) => defineProperties(scope, getOwnPropertyDescriptors(accessors)),
  // Does what an import statement does, for pairs of an exported name and its alias.
  bind(module, specifier, names) {
    for (const [name, alias] of names) {
      if (name !== "*" && !(name in module)) {
        const error = new SyntaxError(`${specifier} does not export ${name}`);
        throw Object.assign(error, { code: "EXPORT_NOT_FOUND" });
      }
      const get = () => (name === "*" ? module : module[name]);
      defineProperty(scope, alias, { get, configurable: true });
    }
  },
};

// An `eval` whose `require` and `import()` start from the root of the tree.
function evaluator() {
  const module = new Module(filename);
  Object.assign(module, { filename, paths: Module._nodeModulePaths(resolve()) });
  module._compile("module.exports = function () { return eval(arguments[0]); };", filename);
  return module.exports;
}

// TypeScript that is written for a compiler names `./a.ts` as `./a` or `./a.js`.
function resolveAsCompiled(specifier, context, next) {
  const stem = specifier.replace(/\.([cm]?)js$/, "");
  const isOwn = specifier.startsWith(".") && /\.[cm]?ts$/.test(context.parentURL ?? "");
  const others = [specifier.replace(/js$/, "ts"), `${stem}.ts`, `${stem}/index.ts`, `${stem}.js`];
  let first;
  for (const name of [specifier, ...(isOwn ? others : [])]) {
    try {
      return next(name, context);
    } catch (error) {
      first ??= error;
    }
  }
  throw first;
}

function compiled(probe) {
  let code = `(async () => {${strict ? '"use strict";' : ""}\n${probe}\n})`;
  if (typed) {
    try {
      code = Module.stripTypeScriptTypes(code);
    } catch {
      code = Module.stripTypeScriptTypes(code, { mode: "transform" });
    }
  }
  return evaluate(`(function () { with (arguments[0]) return ${code} })\n//# sourceURL=${EXAMPLE}`);
}

function capture(chunk, ...rest) {
  printed += typeof chunk === "string" ? chunk : Buffer.from(chunk).toString();
  const callback = rest.at(-1);
  if (typeof callback === "function") process.nextTick(callback);
  return true;
}

function report(site, outcome) {
  let rest = Buffer.from(`\n${stringify({ site, printed, ...outcome })}\n`);
  while (rest.length) rest = rest.subarray(write(3, rest));
  printed = "";
}

async function outcomeOf(probe, isLast) {
  try {
    // In a list, so that a promise is not awaited unless the example says so.
    const outcome = describeValue((await compiled(probe)(scope)())[0]);
    if (isLast) {
      await nextTurn();
      // It would have ended a program.
      for (const reason of unhandled.values()) throw reason;
    }
    return outcome;
  } catch (error) {
    return describeError(error);
  }
}

const evaluate = evaluator();
if (process.argv.splice(2).includes("--as-compiled")) {
  Module.registerHooks?.({ resolve: resolveAsCompiled });
}
process.stdout.write = capture;
process.on("unhandledRejection", (reason, promise) => unhandled.set(promise, reason));
process.on("rejectionHandled", (promise) => unhandled.delete(promise));
for (let site = 0; site < probes.length; site++) {
  report(site, await outcomeOf(probes[site], site === probes.length - 1));
}
// A timer or a server that the code left running must not hold the verdict up.
exit(0);
