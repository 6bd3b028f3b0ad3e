// One attempt of a stage: how its work is spread, where its time went, and its tasks.
import { h } from "../lib/dom.js";
import { count, date, digits, epoch, plural, remarks, size, time } from "../lib/format.js";
import { Plot, histogram, ranking } from "../parts/charts.js";
import { Graph, rddNodes } from "../parts/graph.js";
import { FAILED, KILLED } from "../parts/lanes.js";
import { cancelButton, durationOf, waitsCard } from "../parts/lists.js";
import { Table, name, number, optional, plainTable, text } from "../parts/table.js";
import { taskList } from "../parts/tasks.js";
import { Timeline } from "../parts/timeline.js";
import {
  badge,
  breakdown,
  card,
  failure,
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
    ["Running", parts.runMs, "busy"],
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

function head(app, stage, attempts, jobIds, figures) {
  const jobs = jobIds.slice(0, 10).map((id) => link(app.jobLink(id), `job ${id}`));
  const attempt = stage.attemptId > 0 && `attempt ${stage.attemptId + 1}`;
  const others = attempts
    .map((other) => other.attemptId)
    .filter((other) => other !== stage.attemptId)
    .sort((a, b) => a - b)
    .slice(-10)
    .map((other) => link(app.stageLink(stage.stageId, other), `see attempt ${other + 1}`));
  const { medianMs, slowestMs, slowestRuns } = figures;
  const ratio = medianMs > 0 && `${digits(slowestMs / medianMs)} times the median`;
  const bytes = (label, field, records) =>
    stage[field] > 0 && [label, size(stage[field]), records && plural(stage[records], "record")];
  return [
    heading(
      `Stage ${stage.stageId}: ${stage.name}`,
      badge(stage.status),
      attempt,
      ...others,
      ...jobs,
      stage.submissionTime && date(epoch(stage.submissionTime)),
      cancelButton(app, stage),
    ),
    failure(stage.failureReason),
    stage.status === "SKIPPED" &&
      notice("plain", "This stage did not run: its output was already there, or not needed."),
    tiles(
      ["Duration", time(durationOf(app, stage))],
      [
        "Tasks",
        `${count(stage.numCompletedIndices)} / ${count(stage.numTasks)}`,
        remarks([stage.numActiveTasks, "running"], [stage.numFailedTasks, "failed"]),
      ],
      ["Median task", time(medianMs)],
      [
        "Slowest task",
        time(slowestMs),
        [slowestRuns && "still running", ratio].filter(Boolean).join(", "),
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
  const [executors, tasks] = [new Table(executorColumns, { id: "executors" }), taskList(app)];
  const spread = card("Task times", finding, h(".pair", bins.node, ranks.node), quantiles);
  const work = [
    card("Timeline", "This stage's tasks.", timeline.node, parts),
    card("Executors", "A high median on one executor points to its machine.", executors.node),
    card("Tasks", null, tasks.node),
  ];
  const compiled = slot();
  const functions = card("Functions", "Python functions that had enough records to be compiled.", compiled);
  page.append(
    top,
    spread,
    ...work,
    functions,
    card("RDDs", "What each task computes, from left to right.", graph.node, callSite),
  );

  return async () => {
    const attempts = await app.get(`stages/${id}`, { details: false });
    const attempt = query.has("attempt")
      ? Number(query.get("attempt"))
      : Math.max(...attempts.map((a) => a.attemptId));
    const route = `stages/${id}/${attempt}`;
    const data = await app.get(route, { details: false });
    const [figures, dag, runs, summary] = await Promise.all([
      app.get(`vonk/${route}`),
      app.get("vonk/dag", { stage: id }),
      app.get("vonk/timeline", { stage: id, attempt }),
      data.numCompleteTasks > 0 &&
        app
          .get(`${route}/taskSummary`, { quantiles: Object.values(QUANTILES).join() })
          .catch(() => null),
    ]);
    const shape = dag.stages.find((candidate) => candidate.id === id);
    const sorted = runs.tasks.duration
      .filter((_, task) => ![FAILED, KILLED].includes(runs.tasks.state[task]))
      .sort((a, b) => a - b);

    top.show(
      head(app, data, attempts, shape?.jobIds ?? [], figures),
      await waitsCard(app, (waiting) => waiting === id),
    );
    for (const section of work) section.hidden = runs.tasks.id.length === 0;
    spread.hidden = sorted.length < 2;
    if (!spread.hidden) {
      finding.show(figures.verdict);
      quantiles.show(summary && summaryTable(summary));
      await bins.show("Tasks by their time", () => histogram(sorted, figures.slowMs));
      await ranks.show("Task times in order", () => ranking(sorted));
    }
    const notes = Object.entries(figures.functions);
    functions.hidden = notes.length === 0;
    compiled.show(h("ul", notes.map(([title, note]) => h("li", h("code", title), ` is ${note}`))));
    timeline.show(runs);
    parts.show(breakdown(timeParts(figures)));
    executors.show(figures.executors.filter((executor) => executor.tasks));
    if (data.details)
      callSite.show(h("details", h("summary", "Call site"), h("pre", data.details)));
    await Promise.all([tasks.show(route), graph.show(rddNodes(shape?.rdds ?? []))]);
  };
}
