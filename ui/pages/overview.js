// An application at a glance: its totals, where its time went, and its timeline.
import { h } from "../lib/dom.js";
import { count, date, percent, plural, sum, time } from "../lib/format.js";
import { jobSpans, jobTable, waitsCard } from "../parts/lists.js";
import { Timeline } from "../parts/timeline.js";
import { breakdown, card, empty, heading, link, slot, tiles } from "../parts/widgets.js";

const FINDINGS_SHOWN = 6;

function findingList(app, findings) {
  const item = ({ kind, costMs, text, stageId }) =>
    h(
      "li",
      h("b.cost", costMs > 0 ? time(costMs) : ""),
      h("span.badge.plain", kind.replaceAll(/[_-]/g, " ")),
      h("span", text, stageId >= 0 && [" ", link(app.stageLink(stageId), "Open\u00a0stage")]),
    );
  return findings.length
    ? h("ul.reasons", findings.slice(0, FINDINGS_SHOWN).map(item))
    : empty("Nothing stands out.");
}

function totals(app, jobs, { executors, tasks }) {
  const { startMs, endMs, nowMs, completed } = app.summary;
  const end = completed ? endMs : nowMs;
  const workers = executors.filter((executor) => executor.cores > 0);
  const slotMs = sum(
    workers,
    (e) => e.slots * (Math.min(e.removedMs || end, end) - Math.max(e.addedMs, startMs)),
  );
  const taskMs = sum(tasks.duration, Number);
  const tally = (items, word, matches) =>
    items.some(matches) && `${count(items.filter(matches).length)} ${word}`;
  const notes = (...parts) => parts.filter(Boolean).join(", ");
  return tiles(
    ["Duration", time(end - startMs), completed ? "start to end" : "so far"],
    [
      "Jobs",
      count(jobs.length + app.summary.droppedJobs),
      notes(
        tally(jobs, "running", (job) => job.status === "RUNNING"),
        tally(jobs, "failed", (job) => job.status === "FAILED"),
      ) || "none failed",
    ],
    [
      "Tasks",
      count(tasks.id.length),
      notes(
        ...["failed", "killed", "running"].map((word, i) =>
          tally(tasks.state, word, (state) => state === i + 1),
        ),
      ) || "none failed",
    ],
    workers.length > 0 && [
      "Executors",
      count(workers.length),
      notes(
        plural(
          sum(workers, (e) => e.cores),
          "core",
        ),
        tally(workers, "removed", (e) => e.removedMs > 0),
      ),
    ],
    [
      "Task time",
      time(taskMs),
      slotMs > 0 && `${percent(Math.min(taskMs / slotMs, 1))} of the slots' time`,
    ],
  );
}

export function overview({ app, page }) {
  const [top, waits, findings] = [slot(), slot(), slot()];
  const timeline = new Timeline(app, { room: 260 });
  const table = jobTable(app, app.summary.live ? {} : { sortBy: 5 });
  page.append(
    top,
    waits,
    card("Timeline", "Each lane is a slot and each bar a task.", timeline.node),
    card("Where the time went", "Worst first.", findings),
    card("Jobs", null, table.node),
  );
  return async () => {
    const routes = ["jobs", "vonk/timeline", "vonk/report"];
    const [jobs, tasks, report] = await Promise.all(routes.map((route) => app.get(route)));
    const { name, id, attemptId, user, version, live, startMs } = app.summary;
    top.show(
      heading(
        name,
        id,
        attemptId && `attempt ${attemptId}`,
        user,
        !live && version && `Spark ${version}`,
        date(startMs),
      ),
      totals(app, jobs, tasks),
    );
    waits.show(await waitsCard(app));
    const parts = [
      ["Tasks running", report.workingMs, "busy"],
      ["Jobs with no task running", report.waitingMs, "series-1"],
      ["Only the driver", report.driverOnlyMs, "faint"],
    ];
    findings.show(breakdown(parts), findingList(app, report.findings));
    timeline.show(tasks, jobSpans(app, jobs), startMs || null);
    table.show(jobs);
  };
}

export function timelinePage({ app, page }) {
  const timeline = new Timeline(app, { room: Math.max(innerHeight - 400, 300) });
  page.append(
    card(
      "Timeline",
      "Each lane is a slot and each bar a task. Click one to open its stage.",
      timeline.node,
    ),
  );
  return async () => {
    const [jobs, tasks] = await Promise.all([app.get("jobs"), app.get("vonk/timeline")]);
    timeline.show(tasks, jobSpans(app, jobs), app.summary.startMs || null);
  };
}
