// What the reporters for Jest, Vitest and Mocha share: their orders, and the pipe for their records.
const { openSync, readFileSync, writeSync } = require("node:fs");
const { relative, resolve } = require("node:path");
const { inspect, stripVTControlCharacters } = require("node:util");

const { DEVFARM_ORDERS, DEVFARM_REPORT, DEVFARM_TREE } = process.env;
const pipe = openSync(DEVFARM_REPORT, "a");
// Taken now, before a test can mock them.
const [stringify, exit] = [JSON.stringify, process.exit];

exports.orders = JSON.parse(readFileSync(DEVFARM_ORDERS, "utf8"));

exports.fromRoot = (path) => relative(DEVFARM_TREE, resolve(path ?? "."));

exports.report = (fields) => {
  const line = Buffer.from(`\n${stringify(fields)}\n`);
  for (let sent = 0; sent < line.length; ) sent += writeSync(pipe, line, sent);
};

exports.failure = (error) => {
  const isText = typeof error === "string";
  const detail = stripVTControlCharacters(isText ? error : inspect(error));
  const summary = error?.message ? `${error.name}: ${error.message}` : detail.split("\n    at ")[0];
  return { outcome: "failed", why: summary.slice(0, 1000), detail: detail.slice(0, 8000) };
};

exports.list = (files, setupFiles) => {
  const [tests, setup] = [files, setupFiles].map((paths) => paths.map(exports.fromRoot));
  exports.report({ files: tests, plugin_files: setup, finished: true });
  exit(0);
};
