// The table of a stage's tasks. The server sorts and pages it, since a stage can have millions.
import { address, remember } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { clock, epoch, size, time } from "../lib/format.js";
import { PAGE_ROWS, name, number, optional, pageOffset, pager, plainTable, text } from "./table.js";
import { badge, empty, link, longText, notice, select, slot } from "./widgets.js";

const ORDERS = [
  ["", "Slowest first"],
  ["duration", "Quickest first"],
  ["ID", "In order of launch"],
];
const STATES = [
  ["", "All tasks"],
  ["running", "Running"],
  ["success", "Succeeded"],
  ["failed", "Failed"],
  ["killed", "Killed"],
];

const metric = (title, value, show = size) =>
  optional(number(title, (task) => task.taskMetrics && value(task.taskMetrics), show));

const columns = (app) => [
  text("Task", (task) => task.taskId),
  text("Index", (task) => `${task.index}${task.attempt ? `, attempt ${task.attempt + 1}` : ""}`),
  text(
    "Status",
    (task) => task.status,
    (status, { speculative, taskId, executorId }) => [
      badge(status),
      speculative && [" ", badge("SPECULATIVE")],
      app.summary.live &&
        status === "RUNNING" && [
          " ",
          link(app.link("stages/taskThreadDump", { taskId, executorId }), "stack"),
        ],
    ],
  ),
  text(
    "Executor",
    (task) => task.executorId,
    (id, task) => h("span", { title: task.host }, id),
  ),
  text("Locality", (task) => task.taskLocality.toLowerCase().replace("_", " ")),
  number("Started", (task) => epoch(task.launchTime), clock),
  number("Time", (task) => task.duration, time),
  metric("GC", (metrics) => metrics.jvmGcTime, time),
  metric("Input", (metrics) => metrics.inputMetrics.bytesRead),
  metric(
    "Shuffle read",
    ({ shuffleReadMetrics: read }) => read.remoteBytesRead + read.localBytesRead,
  ),
  metric("Shuffle write", (metrics) => metrics.shuffleWriteMetrics.bytesWritten),
  metric("Spilled", (metrics) => metrics.diskBytesSpilled),
  optional(
    name(
      "Error",
      (task) => task.errorMessage,
      (message) => h(".failure", longText(message)),
    ),
  ),
];

export function taskList(app) {
  const { query } = address();
  let [route, offset] = [null, pageOffset(query.get("page"))];
  const rows = slot();
  const onchange = () => turnTo(0);
  const order = select({ "aria-label": "Order", onchange }, ORDERS);
  const status = select({ "aria-label": "Status", onchange }, STATES);
  [order.value, status.value] = [query.get("sort") ?? "", query.get("status") ?? ""];

  async function load() {
    const wanted = () => ({ offset, sortBy: order.value || "-duration", status: status.value });
    const asked = wanted();
    const tasks = await app.get(`${route}/taskList`, { ...asked, length: PAGE_ROWS + 1 });
    if (JSON.stringify(asked) !== JSON.stringify(wanted())) return; // A later answer will come.
    const shown = tasks.slice(0, PAGE_ROWS);
    const total = tasks.length > PAGE_ROWS ? Infinity : offset + tasks.length;
    rows.show(
      shown.length ? plainTable(columns(app), shown) : empty("None."),
      pager(offset, shown.length, total, turnTo),
    );
  }

  function turnTo(to) {
    offset = to;
    remember({ status: status.value, sort: order.value, page: to && to / PAGE_ROWS + 1 });
    load().catch((error) => rows.show(notice("bad", error.message)));
  }

  return {
    node: h(".table", h(".search", status, order), rows),
    show(stageRoute) {
      route = stageRoute;
      return load();
    },
  };
}
