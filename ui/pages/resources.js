// Executors, storage and settings.
import { h } from "../lib/dom.js";
import { clock, count, epoch, most, percent, remarks, size, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import {
  badge,
  card,
  heading,
  link,
  longText,
  meter,
  outsideLink,
  slot,
  tiles,
} from "../parts/widgets.js";

const bytes = (title, field) => optional(number(title, (row) => row[field], size));
const stateOf = (executor) =>
  !executor.isActive ? "REMOVED" : executor.isExcluded ? "EXCLUDED" : "ALIVE";

/** Executors that no worker runs have their logs served by the driver. */
function logsOf(app, { id, executorLogs }) {
  if (app.summary.servesLogs && id !== "driver")
    return link(app.link("logPage", { executorId: id, logType: "stderr" }), "output");
  const logs = Object.entries(executorLogs);
  return logs.length > 0 && logs.map(([log, href]) => [outsideLink(href, log), " "]);
}

export function executors({ app, page }) {
  let busiest = 0;
  const table = new Table([
    text("Executor", (e) => e.id),
    name(
      "Address",
      (e) => e.hostPort,
      (at, e) => [at.replace(/:0$/, ""), e.removeReason && h(".quiet", longText(e.removeReason))],
    ),
    text("Status", stateOf, badge),
    number("Added", (e) => epoch(e.addTime), clock),
    optional(number("Removed", (e) => epoch(e.removeTime), clock)),
    number("Cores", (e) => e.totalCores),
    optional(number("Running", (e) => e.activeTasks)),
    number("Tasks", (e) => e.completedTasks),
    optional(
      number(
        "Failed",
        (e) => e.failedTasks,
        (failed) => h("span.failure", count(failed)),
      ),
    ),
    number(
      "Task time",
      (e) => e.totalDuration,
      (ms) => meter(time(ms), ms, busiest),
    ),
    optional(number("GC", (e) => e.totalGCTime / e.totalDuration || 0, percent)),
    optional(number("Cached", (e) => e.memoryUsed + e.diskUsed, size)),
    bytes("Input", "totalInputBytes"),
    bytes("Shuffle read", "totalShuffleRead"),
    bytes("Shuffle write", "totalShuffleWrite"),
    optional(
      text(
        "Logs",
        (e) => Number(Boolean(logsOf(app, e))),
        (_, e) => logsOf(app, e),
      ),
    ),
  ]);
  const top = slot();
  page.append(top, card("Executors", null, table.node));
  return async () => {
    const all = await app.get("allexecutors");
    const { totals } = app.summary;
    // For the driver the API gives its uptime. If it runs tasks, it runs them all.
    for (const e of all) if (e.id === "driver") e.totalDuration = e.totalTasks && totals.taskMs;
    top.show(
      tiles(
        ["Executors", count(totals.executors), remarks([totals.removedExecutors, "removed"])],
        ["Cores", count(totals.cores), remarks([totals.runningTasks, "running"])],
        ["Task time", time(totals.taskMs)],
        [
          "Cached",
          size(totals.cachedMemoryBytes + totals.cachedDiskBytes),
          `${size(totals.cachedMemoryBytes)} of ${size(totals.cacheCapacity)} in memory`,
        ],
        ["Shuffled", size(totals.shuffledBytes)],
      ),
    );
    busiest = most(all, (e) => e.totalDuration);
    table.show(all);
  };
}

const footprint = [
  number("In memory", (row) => row.memoryUsed, size),
  number("On disk", (row) => row.diskUsed, size),
];
const cachedShare = (rdd) => `${count(rdd.numCachedPartitions)} / ${count(rdd.numPartitions)}`;

export function storage({ app, page }) {
  const none = app.summary.live
    ? "Nothing is cached."
    : "Nothing was cached at the log's end. A log shows blocks only with spark.eventLog.logBlockUpdates.enabled.";
  const table = new Table(
    [
      text("RDD", (row) => row.id),
      name(
        "Name",
        (row) => row.name,
        (title, { id }) => h("a.clip", { href: app.link("storage/rdd", { id }) }, title),
      ),
      text("Level", (row) => row.storageLevel),
      number(
        "Partitions",
        (row) => row.numCachedPartitions,
        (n, row) => meter(cachedShare(row), n, row.numPartitions, "good"),
      ),
      ...footprint,
    ],
    { none },
  );
  page.append(card("Storage", "RDDs that the program persisted.", table.node));
  return async () => table.show(await app.get("storage/rdd"));
}

export function rdd({ app, page, query }) {
  const top = slot();
  const holders = new Table([name("Executor", (row) => row.address), ...footprint], {
    id: "executors",
  });
  const blocks = new Table([
    text("Block", (row) => row.blockName),
    name("Held by", (row) => row.executors.join(", ")),
    text("Level", (row) => row.storageLevel),
    ...footprint,
  ]);
  page.append(top, card("Executors", null, holders.node), card("Partitions", null, blocks.node));
  return async () => {
    const data = await app.get(`storage/rdd/${Number(query.get("id"))}`);
    top.show(
      heading(
        `RDD ${data.id}: ${data.name}`,
        data.storageLevel,
        link(app.link("storage"), "all storage"),
      ),
      tiles(
        ["Partitions", cachedShare(data)],
        ["In memory", size(data.memoryUsed)],
        ["On disk", size(data.diskUsed)],
      ),
    );
    holders.show(data.dataDistribution ?? []);
    blocks.show(data.partitions ?? []);
  };
}

const SECTIONS = {
  sparkProperties: "Settings",
  runtime: "Runtime",
  hadoopProperties: "Hadoop",
  systemProperties: "System",
  metricsProperties: "Metrics",
  classpathEntries: "Class path",
};

export function settings({ app, page }) {
  let isShown = false;
  const columns = [text("Name", ([key]) => key), name("Value", ([, value]) => value, longText)];
  return async () => {
    if (isShown) return;
    const environment = await app.get("environment");
    environment.runtime = Object.entries(environment.runtime ?? {}).filter(([, value]) => value);
    for (const [section, title] of Object.entries(SECTIONS)) {
      if (!environment[section]?.length) continue;
      const table = new Table(columns, { id: section });
      table.node.classList.add("settings");
      table.show(environment[section]);
      page.append(
        card(
          title,
          section === "sparkProperties" && "Those that were set. Secrets are redacted.",
          table.node,
        ),
      );
    }
    isShown = true;
  };
}
