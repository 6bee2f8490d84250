import { createRequire } from "node:module";

const { failure, fromRoot, list, orders, report } = createRequire(import.meta.url)("./reporting.cjs");
const reported = new Set();

function reportTask(task, names, outerError) {
  const error = task.result?.errors?.[0] ?? outerError;
  const ended = names.join("::");
  if (task.tasks) {
    // The error of a hook is the suite's, and its tests are then said to be skipped.
    task.tasks.forEach((each) => reportTask(each, [...names, each.name], error));
  } else if (task.result?.state === "fail" || outerError) {
    report({ ended, ...failure(error) });
  } else {
    report({ ended, outcome: task.result?.state === "pass" ? "passed" : "skipped" });
  }
}

function reportFile(task) {
  if (reported.has(task.id)) return;
  reported.add(task.id);
  const file = fromRoot(task.filepath);
  report({ files: [file] });
  reportTask(task, [file]);
  if (task.result?.errors?.length) report({ unloaded: file, ...failure(task.result.errors[0]) });
}

export default class {
  onInit(vitest) {
    const projects = vitest.projects ?? [vitest];
    this.setup = projects.flatMap(({ config }) => [config.setupFiles, config.globalSetup ?? []].flat());
  }

  onTestRunStart(specifications) {
    this.onPathsCollected(specifications.map((each) => each.moduleId));
  }

  onTestModuleEnd(module) {
    reportFile(module.task);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((each) => each.task), errors);
  }

  // These two are all that Vitest calls before version 3.
  onPathsCollected(paths = []) {
    if (orders.listing) list(paths, this.setup);
  }

  onFinished(files = [], errors = []) {
    files.forEach(reportFile);
    for (const error of errors) {
      report({ unloaded: error.VITEST_TEST_PATH ? fromRoot(error.VITEST_TEST_PATH) : "vitest", ...failure(error) });
    }
    report({ finished: true });
  }
}
