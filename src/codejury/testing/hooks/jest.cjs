const write = require("./write.cjs");

module.exports = class {
  onTestStart(test) {
    write(test.path, "", "started");
  }

  onTestResult(test, result) {
    for (const { fullName, status, failureMessages, duration } of result.testResults) {
      const outcome = status === "passed" || status === "failed" ? status : "skipped";
      write(test.path, fullName, outcome, failureMessages.join("\n"), duration ?? 0);
    }
    const broken = result.testExecError;
    write(test.path, "", broken ? "failed" : "passed", (broken && result.failureMessage) || "");
  }

  onRunComplete() {
    write("", "", "done");
  }
};
