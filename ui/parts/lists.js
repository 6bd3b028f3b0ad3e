// The tables of jobs, stages and queries, which several pages show.
import { seriesOf } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { count, most, remarks, time, withoutFolders } from "../lib/format.js";
import { Table, bytes, name, number, optional, text, when } from "./table.js";
import { badge, folded, killButton, link, meter, progress, swatch } from "./widgets.js";

export const jobSpans = (jobs) =>
  jobs.map(({ id, name, description, state, startMs, durationMs }) => ({
    id,
    name: description || name,
    startMs,
    endMs: startMs + durationMs,
    failed: state === "FAILED",
  }));

/** A failed job may never have reached the stages that Spark calls skipped. */
export const skippedOf = (job) =>
  remarks([job.skippedStages, job.state === "FAILED" ? "not run" : "skipped"]);

export const tasksTile = (app, { done, total, running, failed }) => [
  "Tasks",
  `${count(done)} / ${count(total)}`,
  remarks([running, app.running], [failed, "failed"]),
];

/** The button that cancels a "job" or a "stage", if it is under way and the driver allows that. */
export const cancelButton = (app, kind, { id, state }) =>
  app.summary.killEnabled &&
  ["RUNNING", "ACTIVE"].includes(state) &&
  killButton("Cancel", `${kind} ${id}`, `${kind}s/${kind}/kill/`, id);

const label = (heading, value) =>
  optional(text(heading, value, (title) => h(".clip.short", { title }, title)));

const titled = (heading, hrefOf) =>
  name(
    heading,
    (row) => row.description || row.name,
    (title, row) => [
      h("a.clip", { href: hrefOf(row), title }, withoutFolders(title) || "(no name)"),
      row.description && row.name && h(".clip.quiet", withoutFolders(row.name)),
      row.failure && h(".failure", folded(row.failure)),
    ],
  );

/** A table of one `kind` of work, whose bars compare each row's time with the longest. */
class TimedTable extends Table {
  constructor(app, kind, before, after, options) {
    const columns = [
      text(
        "Status",
        (row) => row.state,
        (state, row) => [badge(state), " ", cancelButton(app, kind, row)],
      ),
      when(app, "Started", "startMs"),
      number(
        "Time",
        (row) => row.durationMs,
        (ms) => meter(time(ms), ms, this.longest),
      ),
    ];
    const none = `No ${kind} has been submitted.`;
    super([...before, ...columns, ...after], { descending: true, none, ...options });
  }

  show(rows) {
    this.longest = most(rows, (row) => row.durationMs);
    super.show(rows);
  }
}

const taskColumn = number(
  "Tasks",
  (row) => row.progress.total,
  (_, row) => progress(row.progress),
);

export const jobTable = (app, options) =>
  new TimedTable(
    app,
    "job",
    [
      text("Job", (job) => job.id),
      titled("Name", (job) => app.jobLink(job.id)),
      optional(
        text(
          "Query",
          (job) => job.queryId?.toString(),
          (id) => link(app.queryLink(id), id),
        ),
      ),
      label("Group", (job) => job.group),
    ],
    [
      number(
        "Stages",
        (job) => job.stagesToRun,
        (stages, job) => [skippedOf(job) && h("span.quiet", `${skippedOf(job)} + `), stages],
      ),
      taskColumn,
    ],
    options,
  );

export const stageTable = (app, options) =>
  new TimedTable(
    app,
    "stage",
    [
      text(
        "Stage",
        (stage) => stage.id,
        (id, { attempt }) => [swatch(seriesOf(id)), id, attempt > 0 && ` (attempt ${attempt + 1})`],
      ),
      titled("Name", (stage) => app.stageLink(stage.id, stage.attempt)),
      label("Pool", (stage) => (stage.pool === "default" ? "" : stage.pool)),
    ],
    [
      taskColumn,
      bytes("Input", "inputBytes"),
      bytes("Output", "outputBytes"),
      bytes("Shuffle read", "shuffleReadBytes"),
      bytes("Shuffle write", "shuffleWriteBytes"),
      bytes("Spilled", "spilledBytes"),
    ],
    { keyOf: (stage) => `${stage.id}.${stage.attempt}`, ...options },
  );

export const queryTable = (app) =>
  new TimedTable(
    app,
    "query",
    [text("Query", (query) => query.id), titled("Description", (query) => app.queryLink(query.id))],
    [number("Jobs", (query) => query.jobs), number("Stages", (query) => query.stages)],
  );
