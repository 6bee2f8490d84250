const { failure, fromRoot, report } = require("./reporting.cjs");

module.exports = class {
  onTestResult(test, { testResults, testExecError, failureMessage }) {
    const file = fromRoot(test.path);
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const ended = [file, ...ancestorTitles, title].join("::");
      if (status === "failed") report({ ended, ...failure(failureMessages.join("\n")) });
      else report({ ended, outcome: status === "passed" ? "passed" : "skipped" });
    }
    report({ files: [file] });
    if (testExecError && !/must contain at least one test/.test(testExecError.message)) {
      const { why } = failure(testExecError.message || failureMessage);
      report({ unloaded: file, ...failure(failureMessage ?? testExecError), why });
    }
  }

  onRunComplete() {
    report({ finished: true });
  }
};
