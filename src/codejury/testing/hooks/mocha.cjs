const write = require("./write.cjs");
const { files } = require("./selection.json");

// Every file has been loaded, so the hooks and set-up that others rely on are in place.
function select(root) {
  const wanted = new Set(files);
  const chosen = (each) => !wanted.size || !each.file || wanted.has(each.file);
  root.tests = root.tests.filter(chosen);
  root.suites = root.suites.filter(chosen);
}

module.exports = function (runner) {
  select(runner.suite);
  const note = (test, outcome, output) =>
    write(test.file ?? test.parent?.file ?? "", test.titlePath().join(" > "), outcome, output, test.duration ?? 0);
  runner.on("pass", (test) => note(test, "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", (test, error) => note(test, "failed", String(error?.stack ?? error)));
  runner.once("end", () => write("", "", "done"));
};
