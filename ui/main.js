// Finds the page for the address, draws the top bar, and keeps live pages fresh.
//
// A page is a function that adds its parts to `page` and returns the function that loads them.
import { App, get } from "./lib/api.js";
import { fill, h, hideTip } from "./lib/dom.js";
import { applications } from "./pages/history.js";
import { job, jobs } from "./pages/jobs.js";
import { cluster, clusterApp } from "./pages/master.js";
import { overview, timelinePage } from "./pages/overview.js";
import { executors, rdd, settings, storage } from "./pages/resources.js";
import { stage } from "./pages/stage.js";
import { pools, stages } from "./pages/stages.js";
import { whatIf } from "./pages/whatif.js";
import { dropCharts } from "./parts/charts.js";
import { badge, notice, slot } from "./parts/widgets.js";

const LIVE_MS = 1500;
const INCOMPLETE_MS = 10_000;

// These are Spark's addresses where it has the page. Each has its function and its tab.
const APP_PAGES = new Map([
  ["", [overview, "Overview"]],
  ["jobs", [jobs, "Jobs"]],
  ["jobs/job", [job, "Jobs"]],
  ["stages", [stages, "Stages"]],
  ["stages/stage", [stage, "Stages"]],
  ["timeline", [timelinePage, "Timeline"]],
  ["stages/pool", [pools, "Pools"]],
  ["executors", [executors, "Executors"]],
  ["storage", [storage, "Storage"]],
  ["storage/rdd", [rdd, "Storage"]],
  ["environment", [settings, "Settings"]],
  ["whatif", [whatIf, "What if"]],
]);
const MASTER_PAGES = new Map([
  ["", [cluster]],
  ["app", [clusterApp]],
]);

const { site, version } = await get("ui/site.json");

/** What the address names: a page, and perhaps an application. */
async function resolve(parts) {
  if (site === "master") return { route: MASTER_PAGES.get(parts.join("/")) };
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

function drawTop(app, currentTab) {
  const tabs = new Map();
  for (const [route, [, tab]] of app?.summary ? APP_PAGES : [])
    if (!tabs.has(tab) && (route !== "whatif" || site === "history"))
      tabs.set(tab, app.link(route));
  const { name, live, completed } = app?.summary ?? {};
  document.title = [currentTab, name, "Vonk"].filter(Boolean).join(" · ");
  fill(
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
    app?.summary && [
      h("span.clip.quiet", name),
      badge(live ? "LIVE" : completed ? "COMPLETE" : "INCOMPLETE"),
    ],
    h("button.theme", {
      onclick: switchTheme,
      title: "Light or dark",
      "aria-label": "Light or dark",
    }),
  );
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isBeingRead = () => document.hidden || !getSelection().isCollapsed;

function refreshMs(app) {
  if (site !== "history") return LIVE_MS;
  return app?.summary?.completed ? Infinity : INCOMPLETE_MS;
}

/** Shows the page in the address until the next visit. `data-state` tells when it has loaded. */
async function visit() {
  const [trouble, warnings] = [slot(), slot()];
  const page = h(".page", { "data-state": "loading" }, trouble, warnings);
  dropCharts();
  hideTip();
  fill(document.getElementById("page"), page);

  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  let app, route, load;
  async function refresh() {
    if (!route)
      ({ app, route } = await resolve(path.split("/").filter(Boolean).map(decodeURIComponent)));
    if (app) app.summary = await app.get("vonk/summary");
    if (!page.isConnected) return;
    if (!load) drawTop(app, route?.[1]);
    if (!route) throw new Error("There is no such page.");
    warnings.show(app?.summary.warnings.map((warning) => notice("warn", warning)));
    load ??= route[0]({ app, page, query: new URLSearchParams(search) });
    await load();
  }

  while (page.isConnected) {
    const began = performance.now();
    try {
      await refresh();
      trouble.show();
      page.dataset.state = "ready";
    } catch (error) {
      if (page.isConnected && !app?.summary) drawTop();
      trouble.show(notice(error.gone ? "warn" : "bad", error.message));
      if (page.dataset.state !== "ready") page.dataset.state = "failed";
    }
    if (refreshMs(app) === Infinity || route?.[0] === whatIf) return;
    // However large the application, a page keeps its server busy a tenth of the time at most.
    await pause(Math.max(refreshMs(app), (performance.now() - began) * 9));
    while (page.isConnected && isBeingRead()) await pause(250);
  }
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  visit();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", visit);
visit();
