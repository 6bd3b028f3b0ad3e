// An application's executors.
import { h } from "../lib/dom.js";
import { count, most, percent, remarks, size, time } from "../lib/format.js";
import { Table, bytes, name, number, optional, text, when } from "../parts/table.js";
import {
  badge,
  card,
  dropped,
  folded,
  link,
  meter,
  outsideLink,
  slot,
  tiles,
} from "../parts/widgets.js";

/** Executors that no worker runs have their logs served by the driver. */
function logsOf(app, { id, logs }) {
  if (app.summary.servesLogs && id !== "driver")
    return [link(app.link("logPage", { executorId: id, logType: "stderr" }), "output")];
  return Object.entries(logs).map(([log, href]) => [outsideLink(href, log), " "]);
}

const totalTiles = ({ running, summary: { live, totals } }) =>
  tiles(
    ["Executors", count(totals.executors), remarks([totals.removedExecutors, "removed"])],
    ["Cores", count(totals.cores), remarks([totals.runningTasks, running])],
    ["Task time", time(totals.taskMs)],
    // Most logs do not record blocks, so their 0 would say nothing.
    (live || totals.cachedBytes > 0) && [
      "Cached",
      size(totals.cachedBytes),
      `${size(totals.cachedMemoryBytes)} of ${size(totals.cacheCapacity)} in memory`,
    ],
    ["Shuffled", size(totals.shuffledBytes)],
  );

export function executors({ app, page }) {
  let busiest = 0;
  const table = new Table([
    text("Executor", (e) => e.id),
    name(
      "Address",
      (e) => e.address,
      (at, e) => [at.replace(/:0$/, ""), e.failure && h(".quiet", folded(e.failure))],
    ),
    text("Status", (e) => e.state, badge),
    when(app, "Added", "addedMs"),
    optional(when(app, "Removed", "removedMs")),
    number("Cores", (e) => e.cores),
    number("Tasks", (e) => e.tasks),
    optional(number(app.summary.completed ? "Unfinished" : "Running", (e) => e.runningTasks)),
    optional(
      number(
        "Failed",
        (e) => e.failedTasks,
        (failed) => h("span.failure", count(failed)),
      ),
    ),
    number(
      "Task time",
      (e) => e.taskMs,
      (ms) => meter(time(ms), ms, busiest),
    ),
    optional(number("GC", (e) => e.gcShare, percent)),
    bytes("Cached", "cachedBytes"),
    bytes("Input", "inputBytes"),
    bytes("Shuffle read", "shuffleReadBytes"),
    bytes("Shuffle write", "shuffleWriteBytes"),
    optional(
      text(
        "Logs",
        (e) => logsOf(app, e).length,
        (_, e) => logsOf(app, e),
      ),
    ),
  ]);
  const top = slot();
  page.append(top, card("Executors", null, table.node));
  return async () => {
    const rows = await app.get("vonk/executors");
    top.show(
      totalTiles(app),
      dropped(app.summary.droppedExecutors, "executor", "retainedDeadExecutors"),
    );
    busiest = most(rows, (e) => e.taskMs);
    table.show(rows);
  };
}
