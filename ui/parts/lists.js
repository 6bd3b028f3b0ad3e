// The tables of jobs, stages and waiting stages, which several pages show.
import { h, seriesOf } from "../lib/dom.js";
import { clock, date, epoch, most, plural, size, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "./table.js";
import { badge, card, killButton, link, longText, meter, progress, swatch } from "./widgets.js";

/** A job may also run tasks of a stage that it skipped, to replace lost output. */
export const tasksOf = (job) =>
  Math.max(job.numTasks - job.numSkippedTasks, job.numCompletedIndices);

export const durationOf = (app, row) =>
  app.duration(epoch(row.submissionTime), epoch(row.completionTime));

export const jobSpans = (app, jobs) =>
  jobs.map((job) => ({
    id: job.jobId,
    name: job.description || job.name,
    startMs: epoch(job.submissionTime),
    endMs: epoch(job.submissionTime) + durationOf(app, job),
    failed: job.status === "FAILED",
  }));

/** The button that cancels a job or a stage, if it is under way and the driver allows that. */
export function cancelButton(app, { jobId, stageId, status }) {
  if (!app.summary.killEnabled || !["RUNNING", "ACTIVE"].includes(status)) return null;
  return jobId >= 0
    ? killButton("Cancel", `job ${jobId}`, "jobs/job/kill/", jobId)
    : killButton("Cancel", `stage ${stageId}`, "stages/stage/kill/", stageId);
}

const titled = (href, row) => [
  h(
    "a.clip",
    { href, title: row.description || row.name },
    row.description || row.name || "(no name)",
  ),
  row.description && h(".clip.quiet", row.name),
  row.failureReason && h(".failure", longText(row.failureReason)),
];

/** A table of jobs or stages, whose bars compare each row's time with the longest. */
class TimedTable extends Table {
  constructor(app, before, after, options) {
    const columns = [
      text(
        "Status",
        (row) => row.status,
        (status, row) => [badge(status), " ", cancelButton(app, row)],
      ),
      number(
        "Started",
        (row) => epoch(row.submissionTime),
        (ms) => h("span", { title: date(ms) }, clock(ms)),
      ),
      number(
        "Time",
        (row) => durationOf(app, row),
        (ms) => meter(time(ms), ms, this.longest),
      ),
    ];
    super([...before, ...columns, ...after], { descending: true, ...options });
    this.app = app;
  }

  show(rows) {
    this.longest = most(rows, (row) => durationOf(this.app, row));
    super.show(rows);
  }
}

const taskColumn = (total) =>
  number("Tasks", total, (tasks, row) =>
    progress({
      done: row.numCompletedIndices,
      running: row.numActiveTasks,
      failed: row.numFailedTasks,
      total: tasks,
    }),
  );

export const jobTable = (app, options) =>
  new TimedTable(
    app,
    [
      text("Job", (job) => job.jobId),
      name(
        "Name",
        (job) => `${job.description ?? ""} ${job.name}`,
        (_, job) => titled(app.jobLink(job.jobId), job),
      ),
      optional(
        text(
          "Group",
          (job) => job.jobGroup,
          (group) => h(".clip.short", { title: group }, group),
        ),
      ),
    ],
    [
      number(
        "Stages",
        (job) => job.stageIds.length - job.numSkippedStages,
        (stages, job) => [
          job.numSkippedStages > 0 && h("span.quiet", `${job.numSkippedStages} skipped + `),
          stages,
        ],
      ),
      taskColumn(tasksOf),
    ],
    { none: "No job has been submitted.", ...options },
  );

const bytes = (title, field) => optional(number(title, (stage) => stage[field], size));

export const stageTable = (app, options) =>
  new TimedTable(
    app,
    [
      text(
        "Stage",
        (s) => s.stageId,
        (id, s) => [swatch(seriesOf(id)), id, s.attemptId > 0 && ` (attempt ${s.attemptId + 1})`],
      ),
      name(
        "Name",
        (s) => `${s.description ?? ""} ${s.name}`,
        (_, s) => titled(app.stageLink(s.stageId, s.attemptId), s),
      ),
      optional(
        text("Pool", (stage) => (stage.schedulingPool === "default" ? "" : stage.schedulingPool)),
      ),
    ],
    [
      taskColumn((stage) => stage.numTasks),
      bytes("Input", "inputBytes"),
      bytes("Output", "outputBytes"),
      bytes("Shuffle read", "shuffleReadBytes"),
      bytes("Shuffle write", "shuffleWriteBytes"),
      bytes("Spilled", "diskBytesSpilled"),
    ],
    { none: "No stage has been submitted.", keyOf: (s) => `${s.stageId}.${s.attemptId}`, ...options },
  );

/** Why stages wait. Nothing if none does, as in a log. */
export async function waitsCard(app, isWanted = () => true) {
  const waits = app.summary.live
    ? (await app.get("vonk/scheduler")).waits.filter((wait) => isWanted(wait.stageId))
    : [];
  const item = ({ stageId, attemptId, pending, kind, reason }) =>
    h(
      "li",
      stageId >= 0
        ? link(app.stageLink(stageId, attemptId), `Stage ${stageId}`)
        : h("span", "A job"),
      h("span.badge.warn", kind),
      h("span", { title: `${plural(pending, "task")} waiting` }, reason),
    );
  return (
    waits.length > 0 &&
    card("Waiting now", "What keeps tasks from running.", h("ul.reasons", waits.map(item)))
  );
}
