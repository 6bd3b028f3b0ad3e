// The list of jobs, and one job.
import { count, date, size, time } from "../lib/format.js";
import { Graph, stageNodes } from "../parts/graph.js";
import {
  cancelButton,
  jobSpans,
  jobTable,
  skippedOf,
  stageTable,
  tasksTile,
} from "../parts/lists.js";
import { Timeline } from "../parts/timeline.js";
import { waitsCard } from "../parts/waits.js";
import {
  badge,
  card,
  dropped,
  failureNotice,
  heading,
  link,
  slot,
  tiles,
} from "../parts/widgets.js";

export function jobs({ app, page }) {
  const [waits, table] = [slot(), jobTable(app)];
  page.append(waits, card("Jobs", "One for each action that the program called.", table.node));
  return async () => {
    table.show(await app.get("vonk/jobs"));
    waits.show(dropped(app.summary.droppedJobs, "job", "retainedJobs"), await waitsCard(app));
  };
}

const head = (app, job) => [
  heading(
    `Job ${job.id}: ${job.description || job.name}`,
    badge(job.state),
    job.description && job.name,
    job.group && `group ${job.group}`,
    job.queryId >= 0 && link(app.queryLink(job.queryId), `query ${job.queryId}`),
    job.startMs && date(job.startMs),
    cancelButton(app, "job", job),
  ),
  failureNotice(job.failure),
  tiles(
    ["Duration", time(job.durationMs)],
    ["Stages", count(job.stagesToRun), skippedOf(job)],
    tasksTile(app, job.progress),
    ["Task time", time(job.taskMs)],
    ["Shuffled", size(job.shuffledBytes)],
  ),
  dropped(job.droppedStages, "stage", "retainedStages"),
];

export function job({ app, page, query }) {
  const id = Number(query.get("id"));
  const [top, graph, timeline] = [slot(), new Graph(), new Timeline(app)];
  const table = stageTable(app, { none: "None." });
  const drawings = [
    card("Stage graph", "Each arrow is a shuffle.", graph.node),
    card("Timeline", "This job's tasks.", timeline.node),
  ];
  page.append(top, ...drawings, card("Stages", null, table.node));
  return async () => {
    const [data, stages, tasks] = await Promise.all([
      app.get(`vonk/jobs/${id}`),
      app.get("vonk/stages", { job: id }),
      app.get("vonk/timeline", { job: id }),
    ]);
    const isOwn = (stageId) => stages.some((stage) => stage.id === stageId);
    top.show(head(app, data), await waitsCard(app, isOwn));
    for (const drawing of drawings) drawing.hidden = stages.length === 0;
    table.show(stages);
    timeline.show(tasks, jobSpans([data]));
    await graph.show(stageNodes(app, stages));
  };
}
