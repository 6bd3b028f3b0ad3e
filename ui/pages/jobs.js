// The list of jobs, and one job.
import { count, date, epoch, remarks, size, time } from "../lib/format.js";
import { Graph, stageNodes } from "../parts/graph.js";
import {
  cancelButton,
  durationOf,
  jobSpans,
  jobTable,
  stageTable,
  tasksOf,
  waitsCard,
} from "../parts/lists.js";
import { Timeline } from "../parts/timeline.js";
import { badge, card, dropped, failure, heading, link, slot, tiles } from "../parts/widgets.js";

export function jobs({ app, page }) {
  const [waits, table] = [slot(), jobTable(app)];
  page.append(waits, card("Jobs", "One for each action that the program called.", table.node));
  return async () => {
    table.show(await app.get("jobs"));
    waits.show(dropped(app.summary.droppedJobs, "job", "retainedJobs"), await waitsCard(app));
  };
}

export function job({ app, page, query }) {
  const id = Number(query.get("id"));
  const [top, graph, timeline, table] = [slot(), new Graph(), new Timeline(app), stageTable(app)];
  page.append(
    top,
    card("Stage graph", "Each arrow is a shuffle.", graph.node),
    card("Timeline", "This job's tasks.", timeline.node),
    card("Stages", null, table.node),
  );
  return async () => {
    const data = await app.get(`jobs/${id}`);
    const [figures, dag, tasks, all] = await Promise.all([
      app.get(`vonk/jobs/${id}`),
      app.get("vonk/dag", { job: id }),
      app.get("vonk/timeline", { job: id }),
      app.get("stages"),
    ]);
    const ids = new Set(data.stageIds);
    const stages = all.filter((stage) => ids.has(stage.stageId));
    const facts = [
      badge(data.status),
      data.description && data.name,
      data.jobGroup && `group ${data.jobGroup}`,
      figures.queryId >= 0 && link(app.queryLink(figures.queryId), `query ${figures.queryId}`),
    ];
    top.show(
      heading(
        `Job ${id}: ${data.description || data.name}`,
        ...facts,
        date(epoch(data.submissionTime)),
        cancelButton(app, data),
      ),
      failure(figures.failureReason),
      tiles(
        ["Duration", time(durationOf(app, data))],
        [
          "Stages",
          count(ids.size - data.numSkippedStages),
          data.numSkippedStages > 0 && `${data.numSkippedStages} skipped`,
        ],
        [
          "Tasks",
          `${count(data.numCompletedIndices)} / ${count(tasksOf(data))}`,
          remarks([data.numActiveTasks, "running"], [data.numFailedTasks, "failed"]),
        ],
        ["Task time", time(figures.taskMs)],
        ["Shuffled", size(figures.shuffledBytes)],
      ),
      await waitsCard(app, (stage) => ids.has(stage)),
    );
    table.show(stages);
    timeline.show(tasks, jobSpans(app, [data]));
    const durations = new Map(
      stages.toReversed().map((stage) => [stage.stageId, durationOf(app, stage)]),
    );
    await graph.show(stageNodes(app, dag.stages, durations));
  };
}
