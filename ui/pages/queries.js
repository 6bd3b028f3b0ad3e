// Spark SQL's queries, and one query with its plan.
import { h } from "../lib/dom.js";
import { count, date, time } from "../lib/format.js";
import { jobTable, queryTable, stageTable } from "../parts/lists.js";
import { badge, card, failureNotice, heading, slot, tiles } from "../parts/widgets.js";

export function queries({ app, page }) {
  const table = queryTable(app);
  page.append(card("SQL queries", "Each runs as jobs, unless the driver can answer it.", table.node));
  return async () => table.show(await app.get("vonk/queries"));
}

export function sqlQuery({ app, page, query }) {
  const id = Number(query.get("id"));
  const [top, plan] = [slot(), slot()];
  const [jobs, stages] = [jobTable(app, { id: "jobs" }), stageTable(app, { id: "stages" })];
  page.append(
    top,
    card("Jobs", null, jobs.node),
    card("Stages", null, stages.node),
    card("Plan", "The last one, if the query was planned again as it ran.", plan),
  );
  return async () => {
    const [data, jobRows, stageRows] = await Promise.all([
      app.get(`vonk/queries/${id}`),
      app.get("vonk/jobs", { query: id }),
      app.get("vonk/stages", { query: id }),
    ]);
    top.show(
      heading(`Query ${id}: ${data.description}`, badge(data.state), date(data.startMs)),
      failureNotice(data.failure),
      tiles(
        ["Duration", time(data.durationMs)],
        ["Jobs", count(data.jobs)],
        ["Stages", count(data.stages)],
      ),
    );
    jobs.show(jobRows);
    stages.show(stageRows);
    plan.show(h("pre.plan", data.plan));
  };
}
