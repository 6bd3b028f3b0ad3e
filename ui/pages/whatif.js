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
const DYNAMIC = "spark.dynamicAllocation.enabled";
const ON_OFF = [AS_RECORDED, ["true", "on"], ["false", "off"]];

// Fields have these names in the address. One with a dot is a setting.
const FIELDS = [
  ["executors", "Executors"],
  ["executorCores", "Cores each"],
  ["spark.task.cpus", "Cores for a task"],
  ["spark.scheduler.mode", "Scheduling", [AS_RECORDED, ["FIFO", "FIFO"], ["FAIR", "FAIR"]]],
  ["spark.locality.wait", "Locality wait"],
  ["spark.speculation", "Speculation", ON_OFF],
  [DYNAMIC, "Dynamic allocation", ON_OFF],
  ["loseExecutorAt", "Lose an executor at", "such as 30s"],
  ["sweep", "Compare sizes", "such as 1..50"],
  ["deadline", "Deadline", "such as 10m"],
];

const AREAS = [
  ["conf", "Settings, one a line", "spark.speculation.multiplier=2"],
  ["pools", "Pool file", "<allocations>…"],
];

// The route's own `executors` would turn dynamic allocation off.
const parameterOf = (name) => (name === "executors" ? "size" : name);

function controls(onsubmit) {
  const field = ([name, label, hint]) =>
    h(
      "label",
      label,
      Array.isArray(hint) ? select({ name }, hint) : h("input", { name, placeholder: hint }),
    );
  const area = ([name, label, placeholder]) =>
    h("label", label, h("textarea", { name, rows: 4, placeholder }));
  const more = h("details", h("summary", "Other settings and pools"), h(".pair", AREAS.map(area)));
  return h(
    "form.controls",
    { onsubmit, autocomplete: "off" },
    FIELDS.map(field),
    h("button.primary", "Simulate"),
    more,
  );
}

/** Puts every setting of a link in view: in its own field if that can hold it, or else in the list. */
function fillIn(form, query) {
  const settings = query.getAll("conf").flatMap((text) => text.split("\n"));
  const given = [...query].filter(([name]) => name !== "conf");
  const others = [];
  for (const line of settings) {
    const [, name, value] = line.match(/^\s*([^=]*\.[^=]*?)\s*=(.*)$/) ?? [];
    if (name) given.push([name, value.trim()]);
    else others.push(line);
  }
  for (const [name, value] of given) {
    const field = form.elements.namedItem(name);
    const fits = field && (!field.options || [...field.options].some((o) => o.value === value));
    if (fits) field.value = value;
    else if (name.includes(".")) others.push(`${name}=${value}`);
  }
  const { conf, pools } = form.elements;
  conf.value = others.join("\n");
  if (conf.value || pools.value) form.querySelector("details").open = true;
}

function valuesOf(form) {
  const entries = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

function showRecorded({ elements }, recorded) {
  const size = count(recorded.executors);
  elements.executors.placeholder = recorded.dynamic_allocation ? `up to ${size}` : size;
  elements.executorCores.placeholder = recorded.executor_cores;
  elements["spark.task.cpus"].placeholder = recorded.task_cpus;
  elements["spark.locality.wait"].placeholder = `${recorded.locality_wait_ms / 1000}s`;
  for (const [name, value] of [
    ["spark.scheduler.mode", recorded.mode],
    ["spark.speculation", recorded.speculation ? "on" : "off"],
    [DYNAMIC, recorded.dynamic_allocation ? "on" : "off"],
  ])
    elements[name].options[0].text = `as recorded: ${value}`;
}

/** The server's messages begin with the parameter or setting at fault. This names its field. */
function blame(form, message) {
  for (const [name, label] of [...FIELDS, ...AREAS]) {
    const start = `${parameterOf(name)} `;
    if (!message.startsWith(start)) continue;
    form.elements[name].setAttribute("aria-invalid", "true");
    return `“${label}” ${message.slice(start.length)}`;
  }
  return sentence(message);
}

function requestOf(values) {
  const request = { conf: (values.conf ?? "").split("\n").map((line) => line.trim()) };
  for (const [name, value] of Object.entries(values)) {
    if (name.includes(".")) request.conf.push(`${name}=${value}`);
    else if (name !== "conf") request[parameterOf(name)] = value;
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

function deadlineNotice(result) {
  const { ms, cheapest, fastest, fixed } = result.deadline;
  const costOf = (point) =>
    `${plural(point.executors, "executor")}: ${time(point.predicted_ms)} for ${digits(point.core_hours)} core-hours.`;
  const [size, lead] = result.dynamic_allocation ? ["maximum", "a maximum of "] : ["size", ""];
  const scope = result.sweep ? " among those compared" : "";
  if (cheapest)
    return notice(
      "good",
      `The cheapest size that meets ${time(ms)}${scope} is ${lead}${costOf(cheapest)}`,
    );
  return notice(
    "warn",
    `No ${size} meets ${time(ms)}${scope}. The fastest is ${lead}${costOf(fastest)}`,
    fixed && ` Without dynamic allocation, it is met by ${costOf(fixed)}`,
  );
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
    const link = app.link("whatif", valuesOf(form));
    if (link !== location.hash) history.pushState(null, "", link);
    simulate();
  });
  fillIn(form, query);
  page.append(
    card(
      "What if",
      "Runs this application again on a virtual cluster. An empty field stays as recorded. Under dynamic allocation, a number of executors is their maximum.",
      form,
    ),
    trouble,
    results,
  );

  async function show(result, jobs, tasks) {
    showRecorded(form, result.recorded);
    const warnings = result.warnings.map((warning) => notice("warn", sentence(warning)));
    top.show(warnings, figures(result), result.deadline && deadlineNotice(result));
    limits.show(
      h(
        "ul.bullets",
        result.limits.map((limit) => h("li", limit)),
      ),
    );
    recorded.show(tasks, jobSpans(jobs), result.timeline.startMs);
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

  let questions = 0;
  async function simulate() {
    const question = ++questions;
    form.setAttribute("aria-busy", "true");
    for (const field of form.elements) field.removeAttribute("aria-invalid");
    try {
      const replies = await Promise.all([
        app.get("vonk/whatif", requestOf(valuesOf(form))),
        app.get("vonk/jobs"),
        app.get("vonk/timeline"),
      ]);
      if (question !== questions) return; // A later one may have been answered already.
      results.hidden = false;
      await show(...replies);
      trouble.show();
    } catch (error) {
      if (question !== questions) return;
      results.hidden = true;
      trouble.show(notice("bad", blame(form, error.message)));
    }
    form.removeAttribute("aria-busy");
  }
  return simulate;
}
whatIf.answersOnce = true; // A refresh would simulate whatever is half typed.
