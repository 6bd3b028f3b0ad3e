// An application's timeline, as large as the window.
import { jobSpans } from "../parts/lists.js";
import { Timeline } from "../parts/timeline.js";
import { card } from "../parts/widgets.js";

export function timelinePage({ app, page }) {
  const timeline = new Timeline(app, { room: Math.max(innerHeight - 400, 300) });
  const hint = "Each lane is a slot and each bar a task. Click one to open its stage.";
  page.append(card("Timeline", hint, timeline.node));
  return async () => {
    const [jobs, tasks] = await Promise.all([app.get("vonk/jobs"), app.get("vonk/timeline")]);
    timeline.show(tasks, jobSpans(jobs), app.summary.startMs || null);
  };
}
