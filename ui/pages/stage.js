// One attempt of a stage: how its work is spread, where its time went, and its tasks.
import { h } from "../lib/dom.js";
import {
  clock,
  count,
  date,
  digits,
  epoch,
  plural,
  quantile,
  size,
  sum,
  time,
} from "../lib/format.js";
import { Plot, histogram, ranking } from "../parts/charts.js";
import { Graph, rddNodes } from "../parts/graph.js";
import { FAILED } from "../parts/lanes.js";
import { durationOf, waitsCard } from "../parts/lists.js";
import {
  PAGE_ROWS,
  Table,
  name,
  number,
  optional,
  pager,
  plainTable,
  text,
} from "../parts/table.js";
import { Timeline } from "../parts/timeline.js";
import {
  badge,
  breakdown,
  card,
  empty,
  heading,
  link,
  longText,
  notice,
  select,
  slot,
  tiles,
} from "../parts/widgets.js";

const SLOW_FACTOR = 3;
const SLOW_EXCESS_MS = 100;
const QUANTILES = { Least: 0, "25%": 0.25, Median: 0.5, "75%": 0.75, "95%": 0.95, Most: 1 };

const slowFrom = (sorted) =>
  Math.max(quantile(sorted, 0.5) * SLOW_FACTOR, quantile(sorted, 0.5) + SLOW_EXCESS_MS);

/** Says whether slow tasks had more data, which tells skew from a slow machine or a cold start. */
function verdict(sorted, summary) {
  const slow = sorted.filter((ms) => ms >= slowFrom(sorted)).length;
  if (!slow) return "The work is even: no task stands far out from the median.";
  const read = (q) => summary.inputMetrics.bytesRead[q] + summary.shuffleReadMetrics.readBytes[q];
  const [median, largest] = summary ? [read(2), read(5)] : [0, 0];
  const cause =
    largest > 2 * median
      ? `The data is uneven too: up to ${size(largest)} a task, against a median of ${size(median)}.`
      : "No task read much more data than the median, so look for a cold start, a slow executor or costly records.";
  return `${plural(slow, "task")} took ${SLOW_FACTOR} times the median or more. ${cause}`;
}

function summaryTable(summary) {
  const {
    inputMetrics: input,
    outputMetrics: output,
    shuffleReadMetrics: read,
    shuffleWriteMetrics: write,
  } = summary;
  const rows = [
    ["Task time", summary.duration, time],
    ["Garbage collection", summary.jvmGcTime, time],
    ["Scheduler delay", summary.schedulerDelay, time],
    ["Input", input.bytesRead, size],
    ["Input records", input.recordsRead, count],
    ["Shuffle read", read.readBytes, size],
    ["Shuffle records read", read.readRecords, count],
    ["Shuffle write", write.writeBytes, size],
    ["Output", output.bytesWritten, size],
    ["Spilled to disk", summary.diskBytesSpilled, size],
    ["Peak memory", summary.peakExecutionMemory, size],
  ].filter(([, values]) => values?.at(-1) > 0);
  const columns = Object.keys(QUANTILES).map((title, q) =>
    number(
      title,
      (row) => row[1][q],
      (value, row) => row[2](value),
    ),
  );
  return plainTable([name("For each task", (row) => row[0]), ...columns], rows);
}

function timeParts(stage, { duration, state }) {
  const taskMs = sum(duration, Number);
  const isUnbroken = state.every((ending) => ending === 0); // Other tasks may have no metrics.
  const writeMs = stage.shuffleWriteTime / 1e6;
  const measured =
    stage.executorRunTime + stage.executorDeserializeTime + stage.resultSerializationTime;
  return [
    [
      "Running",
      stage.executorRunTime - stage.jvmGcTime - stage.shuffleFetchWaitTime - writeMs,
      "busy",
    ],
    ["Waiting for shuffle data", stage.shuffleFetchWaitTime, "series-1"],
    ["Writing shuffle data", writeMs, "series-2"],
    ["Garbage collection", stage.jvmGcTime, "series-3"],
    ["Loading the task", stage.executorDeserializeTime, "series-4"],
    [
      isUnbroken ? "Launch and result" : "Launch, result and unfinished tasks",
      stage.status === "ACTIVE" ? 0 : taskMs - measured + stage.resultSerializationTime,
      "faint",
    ],
  ];
}

function executorRows({ executors, tasks }) {
  const rows = executors.map((executor) => ({ ...executor, times: [], failed: 0 }));
  tasks.executor.forEach((executor, task) => {
    rows[executor].times.push(tasks.duration[task]);
    rows[executor].failed += tasks.state[task] === FAILED;
  });
  for (const row of rows) row.times.sort((a, b) => a - b);
  return rows.filter((row) => row.times.length);
}

const executorColumns = [
  text("Executor", (row) => row.id),
  name("Host", (row) => row.host),
  number("Tasks", (row) => row.times.length),
  optional(number("Failed", (row) => row.failed)),
  number("Task time", (row) => sum(row.times, Number), time),
  number("Median", (row) => quantile(row.times, 0.5), time),
  number("Slowest", (row) => row.times.at(-1), time),
];

const metric = (title, value, show = size) =>
  optional(number(title, (task) => task.taskMetrics && value(task.taskMetrics), show));

const taskColumns = [
  text("Task", (task) => task.taskId),
  text("Index", (task) => `${task.index}${task.attempt ? `, attempt ${task.attempt + 1}` : ""}`),
  text(
    "Status",
    (task) => task.status,
    (status, task) => [badge(status), task.speculative && badge("SPECULATIVE")],
  ),
  text(
    "Executor",
    (task) => task.executorId,
    (id, task) => h("span", { title: task.host }, id),
  ),
  text("Locality", (task) => task.taskLocality.toLowerCase().replace("_", " ")),
  number("Started", (task) => epoch(task.launchTime), clock),
  number("Time", (task) => task.duration, time),
  metric("GC", (metrics) => metrics.jvmGcTime, time),
  metric("Input", (metrics) => metrics.inputMetrics.bytesRead),
  metric(
    "Shuffle read",
    ({ shuffleReadMetrics: read }) => read.remoteBytesRead + read.localBytesRead,
  ),
  metric("Shuffle write", (metrics) => metrics.shuffleWriteMetrics.bytesWritten),
  metric("Spilled", (metrics) => metrics.diskBytesSpilled),
  optional(
    name(
      "Error",
      (task) => task.errorMessage,
      (message) => h(".failure", longText(message)),
    ),
  ),
];

/** The server sorts and pages these, since a stage can have millions. */
function taskList(app) {
  let [route, offset] = [null, 0];
  const rows = slot();
  const onchange = () => go(0);
  const orders = [
    ["-duration", "Slowest first"],
    ["duration", "Quickest first"],
    ["ID", "In order of launch"],
  ];
  const states = [
    ["", "All tasks"],
    ["running", "Running"],
    ["success", "Succeeded"],
    ["failed", "Failed"],
    ["killed", "Killed"],
  ];
  const [order, status] = [
    select({ "aria-label": "Order", onchange }, orders),
    select({ "aria-label": "Status", onchange }, states),
  ];

  async function go(to) {
    offset = to;
    const query = { offset, length: PAGE_ROWS + 1, sortBy: order.value, status: status.value };
    const tasks = await app.get(`${route}/taskList`, query);
    const shown = tasks.slice(0, PAGE_ROWS);
    const total = tasks.length > PAGE_ROWS ? Infinity : offset + tasks.length;
    rows.show(
      shown.length ? plainTable(taskColumns, shown) : empty("None."),
      pager(offset, shown.length, total, go),
    );
  }
  return {
    node: h(".table", h(".search", status, order), rows),
    async show(stageRoute) {
      route = stageRoute;
      if (!rows.querySelector("details[open]")) await go(offset);
    },
  };
}

function head(app, stage, attempts, jobIds, sorted) {
  const jobs = jobIds.slice(0, 10).map((id) => link(app.jobLink(id), `job ${id}`));
  const attempt = stage.attemptId > 0 && `attempt ${stage.attemptId + 1}`;
  const others = attempts
    .map((other) => other.attemptId)
    .filter((other) => other !== stage.attemptId)
    .sort((a, b) => a - b)
    .slice(-10)
    .map((other) => link(app.stageLink(stage.stageId, other), `see attempt ${other + 1}`));
  const median = quantile(sorted, 0.5);
  const bytes = (label, field, records) =>
    stage[field] > 0 && [label, size(stage[field]), records && plural(stage[records], "record")];
  return [
    heading(
      `Stage ${stage.stageId}: ${stage.name}`,
      badge(stage.status),
      attempt,
      ...others,
      ...jobs,
      date(epoch(stage.submissionTime)),
    ),
    stage.failureReason && notice("bad", longText(stage.failureReason)),
    stage.status === "SKIPPED" &&
      notice("plain", "This stage did not run: its output was already there, or not needed."),
    tiles(
      ["Duration", time(durationOf(app, stage))],
      [
        "Tasks",
        `${count(stage.numCompletedIndices)} / ${count(stage.numTasks)}`,
        stage.numFailedTasks > 0 && `${count(stage.numFailedTasks)} failed`,
      ],
      ["Median task", time(median)],
      [
        "Slowest task",
        time(sorted.at(-1)),
        median > 0 && `${digits(sorted.at(-1) / median)} times the median`,
      ],
      bytes("Input", "inputBytes", "inputRecords"),
      bytes("Shuffle read", "shuffleReadBytes", "shuffleReadRecords"),
      bytes("Shuffle write", "shuffleWriteBytes", "shuffleWriteRecords"),
      bytes("Spilled", "diskBytesSpilled"),
    ),
  ];
}

export function stage({ app, page, query }) {
  const id = Number(query.get("id"));
  const [top, finding, quantiles, parts, callSite] = [slot(), slot(), slot(), slot(), slot()];
  const [bins, ranks, timeline, graph] = [
    new Plot(),
    new Plot(),
    new Timeline(app, { room: 220 }),
    new Graph(),
  ];
  const [executors, tasks] = [new Table(executorColumns), taskList(app)];
  const spread = card("Task times", finding, h(".pair", bins.node, ranks.node), quantiles);
  const work = [
    card("Timeline", "This stage's tasks.", timeline.node, parts),
    card("Executors", "A high median on one executor points to its machine.", executors.node),
    card("Tasks", null, tasks.node),
  ];
  page.append(
    top,
    spread,
    ...work,
    card("RDDs", "What each task computes, from left to right.", graph.node, callSite),
  );

  return async () => {
    const attempts = await app.get(`stages/${id}`, { details: false });
    const attempt = query.has("attempt")
      ? Number(query.get("attempt"))
      : Math.max(...attempts.map((a) => a.attemptId));
    const route = `stages/${id}/${attempt}`;
    const data =
      attempts.find((a) => a.attemptId === attempt) ?? (await app.get(route, { details: false }));
    const [dag, runs, summary] = await Promise.all([
      app.get("vonk/dag", { stage: id }),
      app.get("vonk/timeline", { stage: id, attempt }),
      data.numCompleteTasks > 0 &&
        app
          .get(`${route}/taskSummary`, { quantiles: Object.values(QUANTILES).join() })
          .catch(() => null),
    ]);
    const shape = dag.stages.find((candidate) => candidate.id === id);
    const sorted = runs.tasks.duration
      .filter((ms, task) => runs.tasks.state[task] === 0 && ms >= 0)
      .sort((a, b) => a - b);

    top.show(
      head(app, data, attempts, shape?.jobIds ?? [], sorted),
      await waitsCard(app, (waiting) => waiting === id),
    );
    for (const section of work) section.hidden = runs.tasks.id.length === 0;
    spread.hidden = sorted.length < 2;
    if (!spread.hidden) {
      finding.show(verdict(sorted, summary));
      quantiles.show(summary && summaryTable(summary));
      await bins.show("Tasks by their time", () => histogram(sorted, slowFrom(sorted)));
      await ranks.show("Task times in order", () => ranking(sorted));
    }
    timeline.show(runs);
    parts.show(breakdown(timeParts(data, runs.tasks)));
    executors.show(executorRows(runs));
    if (data.details && !callSite.hasChildNodes())
      callSite.show(h("details", h("summary", "Call site"), h("pre", data.details)));
    await Promise.all([tasks.show(route), graph.show(rddNodes(shape?.rdds ?? []))]);
  };
}
