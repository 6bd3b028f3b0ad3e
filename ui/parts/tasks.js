// The table of a stage's tasks. The server sorts and pages it, since a stage can have millions.
import { address, remember } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import {
  PAGE_ROWS,
  bytes,
  name,
  number,
  optional,
  pageOffset,
  pager,
  plainTable,
  text,
  when,
} from "./table.js";
import { badge, empty, folded, link, notice, select, slot } from "./widgets.js";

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

const columns = (app) => [
  text("Task", (task) => task.id),
  text("Index", (task) => `${task.index}${task.attempt ? `, attempt ${task.attempt + 1}` : ""}`),
  text(
    "Status",
    (task) => task.state,
    (state, { speculative, lostOutput, id: taskId, executorId }) => [
      badge(state),
      speculative && [" ", badge("SPECULATIVE")],
      lostOutput && [" ", badge("OUTPUT LOST")],
      app.summary.live &&
        state === "RUNNING" && [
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
  text("Locality", (task) => task.locality.toLowerCase().replace("_", " ")),
  when(app, "Started", "startMs"),
  number("Time", (task) => task.durationMs, time),
  optional(number("GC", (task) => task.gcMs, time)),
  bytes("Input", "inputBytes"),
  bytes("Shuffle read", "shuffleReadBytes"),
  bytes("Shuffle write", "shuffleWriteBytes"),
  bytes("Spilled", "spilledBytes"),
  optional(
    name(
      "Error",
      (task) => task.failure,
      (failure) => h(".failure", folded(failure)),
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
    const { rows: shown, total } = await app.get(route, { ...asked, length: PAGE_ROWS });
    if (JSON.stringify(asked) !== JSON.stringify(wanted())) return; // A later answer will come.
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
    show({ id, attempt }) {
      route = `vonk/stages/${id}/${attempt}/tasks`;
      return load();
    },
  };
}
