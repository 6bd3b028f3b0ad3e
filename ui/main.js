// Shows the page in the address, and keeps it fresh.
import { address } from "./lib/address.js";
import { get } from "./lib/api.js";
import { restoreTheme, switchTheme } from "./lib/colours.js";
import { fill, h } from "./lib/dom.js";
import { clock, sentence } from "./lib/format.js";
import { dropCharts } from "./parts/charts.js";
import { hideTip } from "./parts/tip.js";
import { drawTop } from "./parts/top.js";
import { notice, slot } from "./parts/widgets.js";
import { resolve, tabsOf } from "./routes.js";

const LIVE_MS = 1500;
const INCOMPLETE_MS = 5000;
const LONGEST_PAUSE_MS = 10_000;
const OVERDUE_MS = 3000;

const { site, version } = await get("ui/site.json");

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

function onTheme() {
  switchTheme();
  visit(); // Canvases keep the colours that they were drawn in.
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

  function showTop(lag) {
    if (!page.isConnected) return;
    const summary = app?.summary;
    const tabs = summary ? tabsOf(site, app) : [];
    drawTop({ site, version, summary, tabs, currentTab: route?.[1], lag, onTheme });
  }

  async function refresh() {
    const found = await resolve(site, path);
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
      trouble.show(notice(error.gone ? "warn" : "bad", sentence(error.message), since));
      markStale(page);
      if (!loadedMs) page.dataset.state = "failed";
    }
    clearTimeout(overdue);
    tookMs = [tookMs.at(-1), performance.now() - began];
    if (pauseMs(app, tookMs) === Infinity || route?.[0].answersOnce) return;
    await pause(pauseMs(app, tookMs));
    while (page.isConnected && document.hidden) await pause(250);
  }
}

restoreTheme();
history.scrollRestoration = "manual"; // A page has no height until it has loaded.
addEventListener("scrollend", () => {
  if (document.querySelector(".page[data-state=ready]")) history.replaceState({ scrollY }, "");
});
addEventListener("hashchange", visit);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", visit);
visit();
