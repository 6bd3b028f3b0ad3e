// A standalone worker: what runs or ran there, and the way to its logs.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, mebibytes } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import { card, heading, logLinks, processBadge, slot, tiles } from "../parts/widgets.js";

const owner = (title, field) =>
  name(
    title,
    (row) => row[field],
    (id, row) => [id, h(".quiet", row.reason)],
  );

const details = (queryOf) => [
  text(
    "State",
    (row) => row.state,
    (_, row) => processBadge(row),
  ),
  optional(number("Restarts", (row) => row.restarts)),
  optional(number("Cores", (row) => row.cores)),
  optional(number("Memory", (row) => row.memory, mebibytes)),
  optional(text("Process", (row) => row.pid)),
  text(
    "Logs",
    (row) => row.id,
    (_, row) => logLinks("", queryOf(row)),
  ),
];

export function worker({ page }) {
  const top = slot();
  const options = { descending: true, none: "None has run here." };
  const executors = new Table(
    [
      owner("Application", "appid"),
      text("Executor", (row) => row.id),
      ...details((row) => ({ appId: row.appid, executorId: row.id })),
    ],
    { id: "executors", keyOf: (row) => `${row.appid}/${row.id}`, ...options },
  );
  const drivers = new Table([owner("Driver", "id"), ...details((row) => ({ driverId: row.id }))], {
    id: "drivers",
    ...options,
  });
  page.append(top, card("Executors", null, executors.node), card("Drivers", null, drivers.node));
  return async () => {
    const state = await get("json/");
    top.show(
      heading(state.id, state.masterurl ?? "It is looking for its master."),
      tiles(
        ["Cores in use", count(state.coresused), `of ${count(state.cores)}`],
        ["Memory in use", mebibytes(state.memoryused), `of ${mebibytes(state.memory)}`],
      ),
    );
    executors.show([...state.executors, ...state.finishedexecutors]);
    drivers.show([...state.drivers, ...state.finisheddrivers]);
  };
}
