// One attempt of a stage: how its work is spread, where its time went, and its tasks.
import { h } from "../lib/dom.js";
import { count, date, digits, plural, size, time } from "../lib/format.js";
import { Plot, histogram, ranking } from "../parts/charts.js";
import { Graph, rddNodes } from "../parts/graph.js";
import { FAILED, KILLED, SUCCEEDED } from "../parts/lanes.js";
import { cancelButton, tasksTile } from "../parts/lists.js";
import { Table, name, number, optional, plainTable, text } from "../parts/table.js";
import { taskList } from "../parts/tasks.js";
import { Timeline } from "../parts/timeline.js";
import { waitsCard } from "../parts/waits.js";
import {
  badge,
  breakdown,
  card,
  failureNotice,
  heading,
  link,
  notice,
  slot,
  tiles,
} from "../parts/widgets.js";

const QUANTILES = { Least: 0, "25%": 0.25, Median: 0.5, "75%": 0.75, "95%": 0.95, Most: 1 };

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
  return plainTable([name("For each task that succeeded", (row) => row[0]), ...columns], rows);
}

function timeParts({ parts, runningTasks, failedTasks, killedTasks }) {
  const isUnbroken = runningTasks + failedTasks + killedTasks === 0; // Those may have no metrics.
  return [
    ["Computing", parts.runMs, "busy"],
    ["Waiting for shuffle data", parts.fetchMs, "series-1"],
    ["Writing shuffle data", parts.writeMs, "series-2"],
    ["Garbage collection", parts.gcMs, "series-3"],
    ["Loading the task", parts.loadMs, "series-4"],
    [
      isUnbroken ? "Launch and result" : "Launch, result and unfinished tasks",
      parts.otherMs,
      "faint",
    ],
  ];
}

const executorColumns = [
  text("Executor", (row) => row.id),
  name("Host", (row) => row.host),
  number("Tasks", (row) => row.tasks),
  optional(number("Failed", (row) => row.failedTasks)),
  number("Task time", (row) => row.taskMs, time),
  number("Median", (row) => row.medianMs, time),
  number("Slowest", (row) => row.slowestMs, time),
];

function head(app, stage) {
  const { id, attempt, state, medianMs, slowestMs, slowestRuns, slowestRatio } = stage;
  const jobs = stage.jobIds.slice(0, 10).map((job) => link(app.jobLink(job), `job ${job}`));
  const others = stage.otherAttempts
    .toSorted((a, b) => a - b)
    .slice(-10)
    .map((other) => link(app.stageLink(id, other), `see attempt ${other + 1}`));
  const ratio = slowestRatio && `${digits(slowestRatio)} times the median`;
  const bytes = (label, field, records) =>
    stage[field] > 0 && [label, size(stage[field]), records && plural(stage[records], "record")];
  return [
    heading(
      `Stage ${id}: ${stage.name}`,
      badge(state),
      attempt > 0 && `attempt ${attempt + 1}`,
      ...others,
      ...jobs,
      stage.startMs && date(stage.startMs),
      cancelButton(app, "stage", stage),
    ),
    failureNotice(stage.failure),
    state === "SKIPPED" &&
      notice("plain", "This stage did not run: its output was there, or its job ended first."),
    tiles(
      ["Duration", time(stage.durationMs)],
      tasksTile(app, stage.progress),
      ["Median task", time(medianMs)],
      [
        "Slowest task",
        time(slowestMs),
        [slowestRuns && `still ${app.running}`, ratio].filter(Boolean).join(", "),
      ],
      bytes("Input", "inputBytes", "inputRecords"),
      bytes("Shuffle read", "shuffleReadBytes", "shuffleReadRecords"),
      bytes("Shuffle write", "shuffleWriteBytes", "shuffleWriteRecords"),
      bytes("Spilled", "spilledBytes"),
    ),
  ];
}

/** Two times have no spread worth a table, and Spark takes the greater for their median. */
const hasQuantiles = (runs) => runs.tasks.state.filter((state) => state === SUCCEEDED).length > 2;

export function stage({ app, page, query }) {
  const id = Number(query.get("id"));
  const [top, finding, quantiles, parts, callSite] = [slot(), slot(), slot(), slot(), slot()];
  const [bins, ranks, timeline, graph] = [
    new Plot(),
    new Plot(),
    new Timeline(app, { room: 220 }),
    new Graph(),
  ];
  const [executors, tasks] = [new Table(executorColumns, { id: "executors" }), taskList(app)];
  const spread = card("Task times", finding, h(".pair", bins.node, ranks.node), quantiles);
  const work = [
    card("Timeline", "This stage's tasks.", timeline.node, parts),
    card("Executors", "A high median on one executor points to its machine.", executors.node),
    card("Tasks", null, tasks.node),
  ];
  const compiled = slot();
  const functions = card(
    "Functions",
    "Python functions that had enough records to be compiled.",
    compiled,
  );
  page.append(
    top,
    spread,
    ...work,
    functions,
    card("RDDs", "What each task computes, from left to right.", graph.node, callSite),
  );

  return async () => {
    const named = query.has("attempt") ? `${id}/${Number(query.get("attempt"))}` : id;
    const figures = await app.get(`vonk/stages/${named}`);
    const which = { stage: id, attempt: figures.attempt };
    const [dag, runs] = await Promise.all([
      app.get("vonk/dag", which),
      app.get("vonk/timeline", which),
    ]);
    const summary =
      hasQuantiles(runs) &&
      (await app.get(`stages/${id}/${figures.attempt}/taskSummary`, {
        quantiles: Object.values(QUANTILES).join(),
      }));
    const sorted = runs.tasks.duration
      .filter((_, task) => ![FAILED, KILLED].includes(runs.tasks.state[task]))
      .sort((a, b) => a - b);

    top.show(head(app, figures), await waitsCard(app, (waiting) => waiting === id));
    for (const section of work) section.hidden = figures.tasks === 0;
    spread.hidden = sorted.length < 2;
    if (!spread.hidden) {
      finding.show(figures.verdict);
      quantiles.show(summary && summaryTable(summary));
      await bins.show("Tasks by their time", () => histogram(sorted, figures.slowMs));
      await ranks.show("Task times in order", () => ranking(sorted));
    }
    const notes = Object.entries(figures.functions);
    functions.hidden = notes.length === 0;
    const item = ([title, note]) => h("li", h("code", title), ` is ${note}`);
    compiled.show(h("ul", notes.map(item)));
    timeline.show(runs);
    parts.show(breakdown(timeParts(figures)));
    executors.show(figures.executors.filter((executor) => executor.tasks));
    if (figures.callSite)
      callSite.show(h("details", h("summary", "Call site"), h("pre", figures.callSite)));
    await Promise.all([tasks.show(figures), graph.show(rddNodes(dag.stages[0].rdds))]);
  };
}
