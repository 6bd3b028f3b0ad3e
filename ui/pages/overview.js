// An application at a glance: its totals, where its time went, and its timeline.
import { h } from "../lib/dom.js";
import { count, date, percent, plural, remarks, time } from "../lib/format.js";
import { jobSpans, jobTable } from "../parts/lists.js";
import { Timeline } from "../parts/timeline.js";
import { waitsCard } from "../parts/waits.js";
import { breakdown, card, empty, heading, link, notice, slot, tiles } from "../parts/widgets.js";

const FINDINGS_SHOWN = 6;
const FINDINGS_LISTED = 200;

/** The costliest findings, and lost executors however cheap. The others are folded away. */
function findingList(app, findings) {
  if (!findings.length) return empty("Nothing stands out.");
  const item = ({ kind, costMs, text, stageId }) =>
    h(
      "li",
      h("b.cost", costMs > 0 ? time(costMs) : ""),
      h("span.badge.plain", kind.replaceAll(/[_-]/g, " ")),
      h("span", text, stageId >= 0 && [" ", link(app.stageLink(stageId), "Open\u00a0stage")]),
    );
  const losses = findings.filter(({ kind }) => kind === "lost_executor");
  const shown = new Set([findings, losses].flatMap((list) => list.slice(0, FINDINGS_SHOWN)));
  const others = findings.filter((finding) => !shown.has(finding)).slice(0, FINDINGS_LISTED);
  return [
    h("ul.reasons", [...shown].map(item)),
    others.length > 0 &&
      h(
        "details.quiet",
        h("summary", `The next ${count(others.length)}`),
        h("ul.reasons", others.map(item)),
      ),
  ];
}

function totalTiles({ running, summary: { durationMs, completed, totals } }) {
  return tiles(
    ["Duration", time(durationMs), completed ? "start to end" : "so far"],
    totals.queries > 0 && ["SQL queries", count(totals.queries)],
    [
      "Jobs",
      count(totals.jobs),
      remarks([totals.runningJobs, running], [totals.failedJobs, "failed"]) || "none failed",
    ],
    [
      "Tasks",
      count(totals.tasks),
      remarks(
        [totals.runningTasks, running],
        [totals.failedTasks, "failed"],
        [totals.killedTasks, "killed"],
      ) || "none failed",
    ],
    totals.slotShare >= 0 && [
      "Executors",
      count(totals.executors),
      [plural(totals.cores, "core"), remarks([totals.removedExecutors, "removed"])]
        .filter(Boolean)
        .join(", "),
    ],
    [
      "Task time",
      time(totals.taskMs),
      totals.slotShare >= 0 && `${percent(totals.slotShare)} of the slots' time`,
    ],
  );
}

export function overview({ app, page }) {
  const [top, waits, findings] = [slot(), slot(), slot()];
  const timeline = new Timeline(app, { room: 260 });
  const table = jobTable(app, app.summary.live ? {} : { sortBy: "Time" });
  page.append(
    top,
    waits,
    card("Timeline", "Each lane is a slot and each bar a task.", timeline.node),
    card("Where the time went", "Worst first.", findings),
    card("Jobs", null, table.node),
  );
  return async () => {
    const [jobs, tasks, report] = await Promise.all([
      app.get("vonk/jobs"),
      app.get("vonk/timeline"),
      app.get("vonk/report", { plans: false }),
    ]);
    const { name, id, attemptId, user, version, live, startMs, exitCode } = app.summary;
    top.show(
      heading(
        name,
        id,
        attemptId && `attempt ${attemptId}`,
        user,
        !live && version && `Spark ${version}`,
        startMs > 0 && date(startMs),
      ),
      exitCode !== 0 && notice("bad", `The application failed, with exit code ${exitCode}.`),
      totalTiles(app),
    );
    waits.show(await waitsCard(app));
    const parts = [
      ["Tasks running", report.workingMs, "busy"],
      ["Jobs with no task running", report.waitingMs, "series-1"],
      ["Only the driver", report.driverOnlyMs, "faint"],
    ];
    const limits = report.warnings.filter((warning) => !app.summary.warnings.includes(warning));
    findings.show(
      limits.map((limit) => notice("plain", limit)),
      breakdown(parts),
      findingList(app, report.findings),
    );
    timeline.show(tasks, jobSpans(jobs), startMs || null);
    table.show(jobs);
  };
}
