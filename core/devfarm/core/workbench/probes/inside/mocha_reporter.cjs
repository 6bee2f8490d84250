const { failure, fromRoot, list, orders, report } = require("./reporting.cjs");

const titles = (node) => (node.parent ? [...titles(node.parent), node.title] : []);
const idOf = (test) => [fromRoot(test.file), ...titles(test)].join("::");
const testsIn = (suite) => [...suite.tests, ...suite.suites.flatMap(testsIn)];

const only = orders.only && new Set(orders.only);

function keep(suite, files) {
  // Every test must report.
  suite._bail = false;
  suite.tests = suite.tests.filter((test) => !files || files.has(fromRoot(test.file)));
  suite.tests = suite.tests.filter((test) => !only || only.has(idOf(test)));
  suite.suites.forEach((each) => keep(each, files));
}

// Mocha has loaded all the files by the time that it makes its reporter.
module.exports = function (runner, options) {
  const files = () => [...new Set(testsIn(runner.suite).map((test) => test.file))];
  if (orders.listing) list(files(), [options?.require ?? [], options?.file ?? []].flat());
  keep(runner.suite, orders.files && new Set(orders.files));
  report({ files: files().map(fromRoot) });
  runner.on("pass", (test) => report({ ended: idOf(test), outcome: "passed" }));
  runner.on("pending", (test) => report({ ended: idOf(test), outcome: "skipped" }));
  runner.on("fail", (failed, error) => {
    // A hook that fails takes all the tests of its suite with it.
    const tests = failed.type === "test" ? [failed] : testsIn(failed.parent ?? runner.suite);
    tests.forEach((test) => report({ ended: idOf(test), ...failure(error) }));
  });
  runner.on("end", () => report({ finished: !runner._abort }));
};
