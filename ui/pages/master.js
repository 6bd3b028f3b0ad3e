// The standalone master: its workers, applications and drivers.
import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, date, mebibytes, remarks, sentence, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import {
  badge,
  card,
  heading,
  killButton,
  link,
  logLinks,
  meter,
  notice,
  outsideLink,
  processBadge,
  slot,
  tiles,
} from "../parts/widgets.js";

const state = text("State", (row) => row.state, badge);
const appLink = (appId) => withQuery("#/app", { appId });
const byStart = (a, b) => a.starttime - b.starttime;
const isLoopback = (address) => /^\w+:\/\/(localhost|127\.[\d.]+|\[::1\])[:/]/.test(address);

/** The master's state, with each row's worker, application and right to be killed filled in. */
async function loadMaster() {
  const master = await get("json/");
  for (const row of [...master.activeapps, ...master.activedrivers])
    row.canKill = master.killenabled;
  master.apps = [...master.activeapps, ...master.completedapps];
  master.drivers = [...master.activedrivers, ...master.completeddrivers];
  const workers = new Map(master.workers.map((worker) => [worker.id, worker]));
  for (const row of [...master.drivers, ...master.apps.flatMap((app) => app.executors)])
    row.host = workers.get(row.worker);
  const newestApps = new Map(master.apps.toSorted(byStart).map((app) => [app.driverid, app.id]));
  for (const driver of master.drivers) driver.appid = newestApps.get(driver.id);
  return master;
}

const kill = (row, kind) => row.canKill && killButton("Kill", row.id, `${kind}/kill/`, row.id);

const logs = (queryOf) =>
  text(
    "Logs",
    (row) => row.id,
    (_, row) =>
      row.host?.webuiaddress && row.host.state !== "DEAD"
        ? logLinks(row.host.webuiaddress, queryOf(row))
        : h("span.quiet", row.worker === "None" ? "none yet" : "its worker is gone"),
  );

const workerColumns = [
  name(
    "Worker",
    (worker) => worker.id,
    (id, worker) => (worker.state === "DEAD" ? id : outsideLink(worker.webuiaddress, id)),
  ),
  text("Address", (worker) => `${worker.host}:${worker.port}`),
  state,
  number(
    "Cores in use",
    (w) => w.coresused,
    (used, w) => meter(`${used} / ${w.cores}`, used, w.cores),
  ),
  number(
    "Memory in use",
    (w) => w.memoryused,
    (used, w) => meter(`${mebibytes(used)} / ${mebibytes(w.memory)}`, used, w.memory),
  ),
];

const appColumns = [
  text("Application", (app) => app.id),
  name(
    "Name",
    (app) => app.name,
    (title, app) => [
      h("a.clip", { href: appLink(app.id) }, title),
      app.state !== "FINISHED" && h(".quiet", app.waiting ?? app.reason),
    ],
  ),
  text("User", (app) => app.user),
  text(
    "State",
    (app) => app.state,
    (value, app) => [badge(value), " ", kill(app, "app")],
  ),
  number("Cores", (app) => app.cores),
  number("Memory each", (app) => app.memoryperexecutor, mebibytes),
  number("Submitted", (app) => app.starttime, date),
  number("Duration", (app) => app.duration, time),
];

const driverColumns = [
  text("Driver", (driver) => driver.id),
  name(
    "Program",
    (driver) => driver.name ?? driver.mainclass,
    (title, { appid, error, waiting, relaunchedas }) => [
      appid ? link(appLink(appid), title) : title,
      h(".quiet", error ?? waiting, relaunchedas && `; relaunched as ${relaunchedas}`),
    ],
  ),
  optional(text("Worker", (driver) => (driver.worker === "None" ? "" : driver.worker))),
  text(
    "State",
    (driver) => driver.state,
    (_, driver) => [processBadge(driver), " ", kill(driver, "driver")],
  ),
  optional(number("Restarts", (driver) => driver.restarts)),
  number("Cores", (driver) => driver.cores),
  number("Memory", (driver) => driver.memory, mebibytes),
  logs((driver) => ({ driverId: driver.id })),
];

function clusterTiles(master) {
  const apps = (state) => master.apps.filter((app) => app.state === state).length;
  return tiles(
    [
      "Workers",
      count(master.aliveworkers),
      remarks([master.workers.length - master.aliveworkers, "more not alive"]),
    ],
    ["Cores in use", count(master.coresused), `of ${count(master.cores)}`],
    ["Memory in use", mebibytes(master.memoryused), `of ${mebibytes(master.memory)}`],
    [
      "Running applications",
      count(apps("RUNNING")),
      remarks([apps("WAITING"), "waiting"], [apps("UNKNOWN"), "not heard from"]),
    ],
    [
      "Recently ended", // The master forgets the others (spark.deploy.retainedApplications).
      count(master.completedapps.length),
      remarks([apps("FAILED"), "failed"], [apps("LOST"), "lost"], [apps("KILLED"), "killed"]),
    ],
  );
}

export function cluster({ page }) {
  const top = slot();
  const workers = new Table(workerColumns, {
    id: "workers",
    none: "No worker has registered. Start one with vonk worker.",
  });
  const apps = new Table(appColumns, {
    descending: true,
    none: "No application has been submitted.",
  });
  const drivers = new Table(driverColumns, { id: "drivers", descending: true });
  const driverCard = card("Drivers", "Programs submitted in cluster mode.", drivers.node);
  page.append(
    top,
    card("Applications", null, apps.node),
    card("Workers", null, workers.node),
    driverCard,
  );
  return async () => {
    const master = await loadMaster();
    top.show(heading(master.url, badge(master.status)), clusterTiles(master));
    workers.show(master.workers);
    apps.show(master.apps);
    drivers.show(master.drivers);
    driverCard.hidden = !master.drivers.length;
  };
}

/** From another machine, a link to loopback would lead to nothing, or to somebody else's jobs. */
function jobsLink(master, { uiurl }) {
  if (!uiurl) return null;
  return isLoopback(uiurl) && !isLoopback(master.url)
    ? `Its jobs are at ${uiurl} on its driver's machine only (vonk.ui.host).`
    : outsideLink(uiurl, "Open its jobs");
}

export function clusterApp({ page, query }) {
  const appId = query.get("appId");
  const top = slot();
  const executors = new Table([
    text("Executor", (executor) => executor.id),
    name("Worker", (executor) => executor.worker),
    state,
    number("Cores", (executor) => executor.cores),
    number("Memory", (executor) => executor.memory, mebibytes),
    logs((executor) => ({ appId, executorId: executor.id })),
  ]);
  const drivers = new Table(driverColumns, { id: "drivers" });
  const driverCard = card("Driver", null, drivers.node);
  page.append(top, driverCard, card("Executors", null, executors.node));
  return async () => {
    const master = await loadMaster();
    const app = master.apps.find(({ id }) => id === appId);
    if (!app) throw new Error(`The master knows no application ${appId}.`);
    const facts = [badge(app.state), app.id, app.user, date(app.starttime)];
    top.show(
      heading(app.name, ...facts, jobsLink(master, app), kill(app, "app")),
      app.waiting && notice("warn", sentence(app.waiting)),
      app.reason && app.state !== "FINISHED" && notice("bad", sentence(app.reason)),
      tiles(
        ["Duration", time(app.duration)],
        ["Cores", count(app.cores)],
        ["Memory each", mebibytes(app.memoryperexecutor)],
      ),
    );
    const own = master.drivers.filter((driver) => driver.id === app.driverid);
    drivers.show(own);
    driverCard.hidden = !own.length;
    executors.show(app.executors);
  };
}
