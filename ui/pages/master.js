// The standalone master: its workers, applications and drivers.
import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, date, size, sum, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import {
  badge,
  card,
  heading,
  link,
  meter,
  notice,
  outsideLink,
  slot,
  tiles,
} from "../parts/widgets.js";

const mebibytes = (value) => size(value * 2 ** 20);
const state = text("State", (row) => row.state, badge);
const logLinks = (query) =>
  ["stderr", "stdout"].map((logType) => [
    link(withQuery("log/", { ...query, logType }), logType),
    " ",
  ]);
const appsOf = (master) => [...master.activeapps, ...master.completedapps];

const workerColumns = [
  name("Worker", (worker) => worker.id),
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
      h("a.clip", { href: withQuery("#/app", { appId: app.id }) }, title),
      app.waiting && h(".quiet", app.waiting),
    ],
  ),
  text("User", (app) => app.user),
  state,
  number("Cores", (app) => app.cores),
  number("Memory each", (app) => app.memoryperexecutor, mebibytes),
  number("Submitted", (app) => app.starttime, date),
  number("Duration", (app) => app.duration, time),
];

const driverColumns = [
  text("Driver", (driver) => driver.id),
  name(
    "Program",
    (d) => d.name ?? d.mainclass,
    (title, d) => [title, (d.error ?? d.waiting) && h(".quiet", d.error ?? d.waiting)],
  ),
  optional(text("Worker", (driver) => driver.worker)),
  state,
  number("Cores", (driver) => driver.cores),
  number("Memory", (driver) => driver.memory, mebibytes),
  text(
    "Logs",
    (driver) => driver.id,
    (driverId) => logLinks({ driverId }),
  ),
];

export function cluster({ page }) {
  const top = slot();
  const workers = new Table(workerColumns, {
    none: "No worker has registered. Start one with vonk worker.",
  });
  const apps = new Table(appColumns, {
    descending: true,
    none: "No application has been submitted.",
  });
  const drivers = new Table(driverColumns, { descending: true });
  const driverCard = card("Drivers", "Programs submitted in cluster mode.", drivers.node);
  page.append(
    top,
    card("Applications", null, apps.node),
    card("Workers", null, workers.node),
    driverCard,
  );
  return async () => {
    const master = await get("json/");
    const alive = master.workers.filter((worker) => worker.state === "ALIVE");
    const total = (field) => sum(alive, (worker) => worker[field]);
    const others = master.workers.length - alive.length;
    top.show(
      heading(master.url, badge(master.status)),
      tiles(
        ["Workers", count(alive.length), others > 0 && `${count(others)} more not alive`],
        ["Cores in use", count(total("coresused")), `of ${count(total("cores"))}`],
        ["Memory in use", mebibytes(total("memoryused")), `of ${mebibytes(total("memory"))}`],
        [
          "Applications",
          count(master.activeapps.length),
          `running; ${count(master.completedapps.length)} ended`,
        ],
      ),
    );
    workers.show(master.workers);
    apps.show(appsOf(master));
    drivers.show([...master.activedrivers, ...master.completeddrivers]);
    driverCard.hidden = !master.activedrivers.length && !master.completeddrivers.length;
  };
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
    text(
      "Logs",
      (executor) => executor.id,
      (executorId) => logLinks({ appId, executorId }),
    ),
  ]);
  page.append(top, card("Executors", null, executors.node));
  return async () => {
    const master = await get("json/");
    const app = appsOf(master).find(({ id }) => id === appId);
    if (!app) throw new Error(`The master knows no application ${appId}.`);
    const ui =
      master.activeapps.includes(app) && app.uiurl && outsideLink(app.uiurl, "Open its jobs");
    top.show(
      heading(app.name, badge(app.state), app.id, app.user, date(app.starttime), ui),
      app.waiting && notice("warn", app.waiting),
      tiles(
        ["Duration", time(app.duration)],
        ["Cores", count(app.cores)],
        ["Memory each", mebibytes(app.memoryperexecutor)],
      ),
    );
    executors.show(app.executors ?? []);
  };
}
