// Which page an address names.
//
// A page is a function that adds its parts to `page` and returns the function that loads them.
// That is called again for each refresh, unless the page `answersOnce`.
import { App, get } from "./lib/api.js";
import { executors } from "./pages/executors.js";
import { applications } from "./pages/history.js";
import { job, jobs } from "./pages/jobs.js";
import { log } from "./pages/log.js";
import { cluster, clusterApp } from "./pages/master.js";
import { overview } from "./pages/overview.js";
import { pools } from "./pages/pools.js";
import { queries, sqlQuery } from "./pages/queries.js";
import { settings } from "./pages/settings.js";
import { taskStack } from "./pages/stack.js";
import { stage } from "./pages/stage.js";
import { stages } from "./pages/stages.js";
import { rdd, storage } from "./pages/storage.js";
import { timelinePage } from "./pages/timeline.js";
import { whatIf } from "./pages/whatif.js";
import { worker } from "./pages/worker.js";

// These are Spark's addresses where it has the page. Each has its function and its tab.
const APP_PAGES = new Map([
  ["", [overview, "Overview"]],
  ["SQL", [queries, "SQL"]],
  ["SQL/execution", [sqlQuery, "SQL"]],
  ["jobs", [jobs, "Jobs"]],
  ["jobs/job", [job, "Jobs"]],
  ["stages", [stages, "Stages"]],
  ["stages/stage", [stage, "Stages"]],
  ["stages/taskThreadDump", [taskStack, "Stages"]],
  ["timeline", [timelinePage, "Timeline"]],
  ["stages/pool", [pools, "Pools"]],
  ["executors", [executors, "Executors"]],
  ["logPage", [log, "Executors"]],
  ["storage", [storage, "Storage"]],
  ["storage/rdd", [rdd, "Storage"]],
  ["environment", [settings, "Settings"]],
  ["whatif", [whatIf, "What if"]],
]);
const DAEMON_PAGES = {
  master: new Map([
    ["", [cluster]],
    ["app", [clusterApp]],
  ]),
  worker: new Map([
    ["", [worker]],
    ["logPage", [log]],
  ]),
};

/** What the address names: a page, and perhaps an application. */
export async function resolve(site, path) {
  const parts = path.split("/").filter(Boolean).map(decodeURIComponent);
  if (site in DAEMON_PAGES) return { route: DAEMON_PAGES[site].get(parts.join("/")) };
  if (site === "driver") {
    const [{ id, attempts }] = await get("api/v1/applications");
    const app = new App([id, attempts[0].attemptId].filter(Boolean), false);
    return { app, route: APP_PAGES.get(parts.join("/")) };
  }
  if (parts.length < 2) return { route: [applications] };
  const idCount = parts.length > 2 && !APP_PAGES.has(parts[2]) ? 2 : 1;
  return {
    app: new App(parts.slice(1, 1 + idCount), true),
    route: APP_PAGES.get(parts.slice(1 + idCount).join("/")),
  };
}

/** An application's tabs, each with its address. */
export function tabsOf(site, app) {
  const offered = { SQL: app.summary.totals.queries > 0, "What if": site === "history" };
  const tabs = new Map();
  for (const [route, [, tab]] of APP_PAGES)
    if (!tabs.has(tab) && (offered[tab] ?? true)) tabs.set(tab, app.link(route));
  return [...tabs];
}
