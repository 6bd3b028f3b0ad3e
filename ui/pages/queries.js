// Spark SQL's queries, and one query with its plan.
import { h } from "../lib/dom.js";
import { clock, count, date, epoch, most, time } from "../lib/format.js";
import { jobTable, stageTable } from "../parts/lists.js";
import { Table, name, number, text } from "../parts/table.js";
import { badge, card, failure, heading, meter, slot, tiles } from "../parts/widgets.js";

const jobsOf = (query) => [...query.runningJobIds, ...query.successJobIds, ...query.failedJobIds];

export function queries({ app, page }) {
  let longest = 0;
  const table = new Table(
    [
      text("Query", (query) => query.id),
      name(
        "Description",
        (query) => query.description,
        (title, { id }) => h("a.clip", { href: app.queryLink(id), title }, title || "(none)"),
      ),
      text("Status", (query) => query.status, badge),
      number("Started", (query) => epoch(query.submissionTime), clock),
      number(
        "Time",
        (query) => query.duration,
        (ms) => meter(time(ms), ms, longest),
      ),
      number("Jobs", (query) => jobsOf(query).length),
      number("Stages", (query) => query.stageIds.length),
    ],
    { descending: true, none: "The log records no query." },
  );
  page.append(card("SQL queries", "Each runs as one or more jobs.", table.node));
  return async () => {
    const rows = await app.get("sql", {
      length: app.summary.totals.queries,
      planDescription: false,
    });
    longest = most(rows, (query) => query.duration);
    table.show(rows);
  };
}

export function sqlQuery({ app, page, query }) {
  const [top, plan] = [slot(), slot()];
  const [jobs, stages] = [jobTable(app, { id: "jobs" }), stageTable(app, { id: "stages" })];
  page.append(
    top,
    card("Jobs", null, jobs.node),
    card("Stages", null, stages.node),
    card("Plan", "The last one, if the query was planned again as it ran.", plan),
  );
  return async () => {
    const routes = [`sql/${Number(query.get("id"))}`, "jobs", "stages"];
    const [data, allJobs, allStages] = await Promise.all(routes.map((route) => app.get(route)));
    const [jobIds, stageIds] = [new Set(jobsOf(data)), new Set(data.stageIds)];
    top.show(
      heading(
        `Query ${data.id}: ${data.description}`,
        badge(data.status),
        date(epoch(data.submissionTime)),
      ),
      failure(data.errorMessage),
      tiles(
        ["Duration", time(data.duration)],
        ["Jobs", count(jobIds.size)],
        ["Stages", count(stageIds.size)],
      ),
    );
    jobs.show(allJobs.filter((job) => jobIds.has(job.jobId)));
    stages.show(allStages.filter((stage) => stageIds.has(stage.stageId)));
    plan.show(h("pre.plan", data.planDescription));
  };
}
