import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import write from "./write.cjs";

const { first, workers, types, only_types: onlyTypes } = JSON.parse(readFileSync(new URL("selection.json", import.meta.url)));
const OUTCOMES = { pass: "passed", fail: "failed" };
const describe = (errors = []) => errors.map((e) => e.stack || e.message || String(e)).join("\n");

function report(file, task, names) {
  for (const child of task.tasks ?? []) report(file, child, [...names, child.name]);
  const { state, errors, duration } = task.result ?? {};
  if (task.meta?.typecheck && (!task.tasks || errors?.length)) names = [...names, "types"];
  // A suite or a file fails in its own right only when it has errors of its own.
  if (!task.tasks) write(file, names.join(" > "), OUTCOMES[state] ?? "skipped", describe(errors), duration);
  else if (errors?.length) write(file, names.join(" > "), "failed", describe(errors));
  else if (!names.length) write(file, "", "passed");
}

// Vitest would begin with the largest files.
function inOurOrder(Sequencer) {
  const places = new Map(first.map((file, place) => [file, place]));
  const place = (spec) => places.get(spec.moduleId ?? spec[1]) ?? places.size;
  return class extends Sequencer {
    async sort(specs) {
      return (await super.sort(specs)).sort((a, b) => place(a) - place(b));
    }
  };
}

export default class {
  onInit({ config, projects }) {
    // A project's own sequencer may hold an order that its tests need.
    const { sequencer } = config.sequence;
    if (sequencer?.name === "BaseSequencer") config.sequence.sequencer = inOurOrder(sequencer);
    // By default it spares a core.
    if (workers >= cpus().length) config.maxWorkers ??= workers;
    // Options on the command line would not reach a workspace's projects.
    for (const { config } of projects) {
      if (onlyTypes) config.include = config.includeSource = [];
      if (types || !config.typecheck?.enabled) continue;
      config.typecheck.enabled = false;
      write("", "", "types left out");
    }
  }

  onTestModuleQueued(module) {
    write(module.moduleId, "", "started");
  }

  onTestModuleEnd(module) {
    report(module.moduleId, module.task, []);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished([], errors);
  }

  // All that Vitest 1 and 2 call.
  onFinished(files = [], errors = []) {
    for (const file of files) report(file.filepath, file, []);
    if (errors.length) write("", "unhandled errors", "failed", describe(errors));
    write("", "", "done");
  }
}
