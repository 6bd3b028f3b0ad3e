// Finds the page for the address, draws the top bar, and keeps live pages fresh.
//
// A page is a function that adds its parts to `page` and returns the function that loads them.
import { address } from "./lib/address.js";
import { App, get } from "./lib/api.js";
import { fill, h, hideTip } from "./lib/dom.js";
import { clock } from "./lib/format.js";
import { update } from "./lib/update.js";
import { applications } from "./pages/history.js";
import { job, jobs } from "./pages/jobs.js";
import { log } from "./pages/log.js";
import { cluster, clusterApp } from "./pages/master.js";
import { overview, timelinePage } from "./pages/overview.js";
import { queries, sqlQuery } from "./pages/queries.js";
import { executors, rdd, settings, storage } from "./pages/resources.js";
import { taskStack } from "./pages/stack.js";
import { stage } from "./pages/stage.js";
import { pools, stages } from "./pages/stages.js";
import { whatIf } from "./pages/whatif.js";
import { worker } from "./pages/worker.js";
import { dropCharts } from "./parts/charts.js";
import { badge, notice, slot } from "./parts/widgets.js";

const LIVE_MS = 1500;
const INCOMPLETE_MS = 5000;
const LONGEST_PAUSE_MS = 10_000;
const OVERDUE_MS = 3000;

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

const { site, version } = await get("ui/site.json");

/** What the address names: a page, and perhaps an application. */
async function resolve(parts) {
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

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  visit();
}

function hasTab(tab, { totals }) {
  return tab === "SQL" ? totals.queries > 0 : tab !== "What if" || site === "history";
}

/** `lag` is what to say in place of the application's state, if the page may be out of date. */
function drawTop(app, currentTab, lag) {
  const tabs = new Map();
  for (const [route, [, tab]] of app?.summary ? APP_PAGES : [])
    if (!tabs.has(tab) && hasTab(tab, app.summary)) tabs.set(tab, app.link(route));
  const { name, live, completed } = app?.summary ?? {};
  const state = lag ?? (name !== undefined && (live ? "LIVE" : completed ? "COMPLETE" : "INCOMPLETE"));
  document.title = [currentTab, name, "Vonk"].filter(Boolean).join(" · ");
  update(
    document.getElementById("top"),
    h(
      "a.brand",
      { href: "#/", title: `Vonk ${version}` },
      h("img", { src: "ui/icon.svg", alt: "" }),
      "Vonk",
      h("span", site),
    ),
    h(
      "nav",
      [...tabs].map(([tab, href]) =>
        h("a", { href, "aria-current": tab === currentTab && "page" }, tab),
      ),
    ),
    h("span.clip.quiet", name),
    state && badge(state),
    h("button.theme", {
      onclick: switchTheme,
      title: "Light or dark",
      "aria-label": "Light or dark",
    }),
  );
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A page keeps its server busy about a tenth of the time. One slow answer does not count. */
function pauseMs(app, tookMs) {
  const least = site === "history" ? INCOMPLETE_MS : LIVE_MS;
  if (app?.summary?.completed && !app.summary.live) return Infinity;
  return Math.min(Math.max(least, Math.min(...tookMs) * 9), LONGEST_PAUSE_MS);
}

/** Nothing is known to be running any more. The next refresh, if there is one, undoes this. */
function markStale(page) {
  for (const running of page.querySelectorAll(".badge.busy")) {
    running.className = "badge plain";
    running.textContent = `was ${running.textContent}`;
  }
  for (const button of page.querySelectorAll("button.kill")) button.disabled = true;
}

/** Shows the page in the address until the next visit. `data-state` tells when it has loaded. */
async function visit() {
  const [trouble, warnings] = [slot(), slot()];
  const page = h(".page", { "data-state": "loading" }, trouble, warnings);
  const { path, query } = address();
  const scrolled = history.state?.scrollY ?? 0;
  dropCharts();
  hideTip();
  fill(document.getElementById("page"), page);

  let app, route, load, loadedMs;
  const showTop = (lag) => page.isConnected && drawTop(app, route?.[1], lag);

  async function refresh() {
    const found = await resolve(path.split("/").filter(Boolean).map(decodeURIComponent));
    if (!page.isConnected) return;
    if (app && found.app.base !== app.base) return void visit(); // Another run has the port now.
    [app, route] = [app ?? found.app, found.route];
    if (app) app.summary = await app.get("vonk/summary");
    if (!page.isConnected) return;
    showTop();
    if (!route) throw new Error("There is no such page.");
    warnings.show(app?.summary.warnings.map((warning) => notice("warn", warning)));
    load ??= route[0]({ app, page, query });
    await load();
    if (!page.isConnected) return;
    if (!loadedMs) scrollTo(0, scrolled);
    loadedMs = Date.now();
  }

  for (let tookMs = [0]; page.isConnected; ) {
    const began = performance.now();
    const overdue = loadedMs && setTimeout(showTop, OVERDUE_MS, "UPDATING");
    try {
      await refresh();
      showTop();
      trouble.show();
      page.dataset.state = "ready";
    } catch (error) {
      const since = loadedMs && ` This is how things stood at ${clock(loadedMs)}.`;
      showTop(error.gone ? "NO ANSWER" : undefined);
      trouble.show(notice(error.gone ? "warn" : "bad", error.message, since));
      markStale(page);
      if (!loadedMs) page.dataset.state = "failed";
    }
    clearTimeout(overdue);
    tookMs = [tookMs.at(-1), performance.now() - began];
    if (pauseMs(app, tookMs) === Infinity || route?.[0] === whatIf) return;
    await pause(pauseMs(app, tookMs));
    while (page.isConnected && document.hidden) await pause(250);
  }
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
history.scrollRestoration = "manual"; // A page has no height until it has loaded.
addEventListener("scrollend", () => {
  if (document.querySelector(".page[data-state=ready]")) history.replaceState({ scrollY }, "");
});
addEventListener("hashchange", visit);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", visit);
visit();
