// The simulator's controls, and its prediction beside what was recorded.
import { h } from "../lib/dom.js";
import { change, count, digits, most, plural, sentence, time } from "../lib/format.js";
import { Plot, sweep } from "../parts/charts.js";
import { jobSpans } from "../parts/lists.js";
import { Table, name, number, text } from "../parts/table.js";
import { Timeline } from "../parts/timeline.js";
import { card, meter, notice, select, slot, tiles } from "../parts/widgets.js";
import { Zoom } from "../parts/zoom.js";

const AS_RECORDED = ["", "as recorded"];
const ON_OFF = [AS_RECORDED, ["true", "on"], ["false", "off"]];

// A name with a dot is a setting, and the others are the route's own parameters.
const FIELDS = [
  ["executors", "Executors"],
  ["executorCores", "Cores each"],
  ["spark.task.cpus", "Cores for a task"],
  ["spark.scheduler.mode", "Scheduling", [AS_RECORDED, ["FIFO", "FIFO"], ["FAIR", "FAIR"]]],
  ["spark.locality.wait", "Locality wait"],
  ["spark.speculation", "Speculation", ON_OFF],
  ["spark.dynamicAllocation.enabled", "Dynamic allocation", ON_OFF],
  ["loseExecutorAt", "Lose an executor at", "such as 30s"],
  ["sweep", "Compare sizes", "such as 1..50"],
  ["deadline", "Deadline", "such as 10m"],
];

function controls(onsubmit) {
  const field = ([name, label, hint]) =>
    h(
      "label",
      label,
      Array.isArray(hint) ? select({ name }, hint) : h("input", { name, placeholder: hint }),
    );
  const area = (name, label, placeholder) =>
    h("label", label, h("textarea", { name, rows: 4, placeholder }));
  const more = h(
    "details",
    h("summary", "Other settings and pools"),
    h(
      ".pair",
      area("conf", "Settings, one a line", "spark.speculation.multiplier=2"),
      area("pools", "Pool file", "<allocations>…"),
    ),
  );
  return h(
    "form.controls",
    { onsubmit, autocomplete: "off" },
    FIELDS.map(field),
    h("button.primary", "Simulate"),
    more,
  );
}

function requestOf(values) {
  const request = { conf: (values.conf ?? "").split("\n").map((line) => line.trim()) };
  for (const [name, value] of Object.entries(values)) {
    if (name.includes(".")) request.conf.push(`${name}=${value}`);
    else if (name !== "conf") request[name] = value;
  }
  return request;
}

const sizeOf = (run) =>
  `${run.dynamic_allocation ? "up to " : ""}${plural(run.executors, "executor")} of ${plural(run.executor_cores, "core")}`;

function figures(result) {
  const { recorded_ms, replayed_ms, predicted_ms, core_hours, replayed_core_hours, loss } = result;
  return tiles(
    ["Recorded", time(recorded_ms), sizeOf(result.recorded)],
    [
      "Replayed",
      time(replayed_ms),
      `the model's error is ${change(replayed_ms / recorded_ms - 1)}`,
    ],
    [
      "Predicted",
      time(predicted_ms),
      `${change(predicted_ms / replayed_ms - 1)} with ${sizeOf(result)}`,
    ],
    [
      "Core-hours",
      digits(core_hours),
      `${change(core_hours / replayed_core_hours - 1)} against the replay`,
    ],
    loss && [
      "The loss costs",
      time(Math.max(loss.cost_ms, 0)),
      `${plural(loss.tasks_rerun, "task")} run again`,
    ],
  );
}

function deadlineNotice({ ms, met, cheapest, fastest }) {
  const point = cheapest ?? fastest;
  const lead = met
    ? `The cheapest size that meets ${time(ms)} is`
    : `No size meets ${time(ms)}. The fastest is`;
  const cost = `${time(point.predicted_ms)} for ${digits(point.core_hours)} core-hours`;
  return notice(met ? "good" : "warn", `${lead} ${plural(point.executors, "executor")}: ${cost}.`);
}

function jobTable(app) {
  const bar = (tint) => (ms) => meter(time(ms), ms, table.longest, tint);
  const table = new Table([
    text("Job", (job) => job.id),
    name(
      "Name",
      (job) => job.name,
      (title, job) => h("a.clip", { href: app.jobLink(job.id) }, title),
    ),
    number("Recorded", (job) => job.recorded_ms, bar("faint")),
    number("Replayed", (job) => job.replayed_ms, time),
    number("Predicted", (job) => job.predicted_ms, bar("busy")),
    number("Change", (job) => job.predicted_ms / job.replayed_ms - 1, change),
  ]);
  return table;
}

export function whatIf({ app, page, query }) {
  const [trouble, top, hint, limits] = [slot(), slot(), slot(), slot()];
  const zoom = new Zoom();
  const recorded = new Timeline(app, { zoom, room: 130, legend: false });
  const predicted = new Timeline(app, { zoom, room: 130 });
  const [plot, table] = [new Plot(), jobTable(app)];
  const sizes = card("Time against cost", hint, plot.node);
  const titled = (title, timeline) => [h(".timeline-title", title), timeline.node];
  const results = h(
    ".slot",
    top,
    sizes,
    card(
      "Timelines",
      "Both have the same scale.",
      titled("Recorded", recorded),
      titled("Predicted", predicted),
    ),
    card("Jobs", null, table.node),
    card("What the model leaves out", null, limits),
  );
  const form = controls((event) => {
    event.preventDefault();
    simulate();
  });
  for (const [name, value] of query)
    if (form.elements.namedItem(name)) form.elements.namedItem(name).value = value;
  page.append(
    card(
      "What if",
      "Runs this application again on a virtual cluster. An empty field stays as recorded.",
      form,
    ),
    trouble,
    results,
  );

  async function show(result) {
    const [jobs, tasks] = await Promise.all([app.get("jobs"), app.get("vonk/timeline")]);
    const { executors, executor_cores, task_cpus, locality_wait_ms } = result.recorded;
    [count(executors), executor_cores, task_cpus, null, `${locality_wait_ms / 1000}s`].forEach(
      (value, i) => {
        if (value !== null) form.elements[i].placeholder = value;
      },
    );
    const warnings = result.warnings.map((warning) => notice("warn", sentence(warning)));
    top.show(warnings, figures(result), result.deadline && deadlineNotice(result.deadline));
    limits.show(
      h(
        "ul.bullets",
        result.limits.map((limit) => h("li", limit)),
      ),
    );
    recorded.show(tasks, jobSpans(app, jobs), result.timeline.startMs);
    predicted.show(result.timeline, result.timeline.jobs, result.timeline.startMs);
    table.longest = most(result.jobs, (job) => Math.max(job.recorded_ms, job.predicted_ms));
    table.show(result.jobs);
    sizes.hidden = !result.sweep;
    if (!result.sweep) return;
    hint.show(
      `The knee is at ${plural(result.knee, "executor")}: beyond it, cost rises faster than time falls.`,
    );
    const marks = new Map([
      [result.knee, "(the knee)"],
      [result.deadline?.cheapest?.executors, "(meets the deadline)"],
    ]);
    await plot.show("Time and cost by executors", () => sweep(result.sweep, marks));
  }

  async function simulate() {
    const values = Object.fromEntries(
      [...new FormData(form)]
        .map(([name, value]) => [name, value.trim()])
        .filter(([, value]) => value),
    );
    history.replaceState(null, "", app.link("whatif", values));
    form.setAttribute("aria-busy", "true");
    try {
      const result = await app.get("vonk/whatif", requestOf(values));
      results.hidden = false;
      await show(result);
      trouble.show();
    } catch (error) {
      results.hidden = true;
      trouble.show(notice("bad", error.message));
    }
    form.removeAttribute("aria-busy");
  }
  return simulate;
}
