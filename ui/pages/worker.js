// A standalone worker: what runs there, and the way to its logs.
import { get } from "../lib/api.js";
import { count, mebibytes } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import { badge, card, heading, logLinks, slot, tiles } from "../parts/widgets.js";

const share = [
  number("Cores", (row) => row.cores),
  number("Memory", (row) => row.memory, mebibytes),
  optional(text("Process", (row) => row.pid)),
];
const logs = (queryOf) =>
  text(
    "Logs",
    (row) => row.id,
    (_, row) => logLinks("", queryOf(row)),
  );

export function worker({ page }) {
  const top = slot();
  const executors = new Table(
    [
      text("Executor", (row) => row.id),
      name("Application", (row) => row.appid),
      ...share,
      logs((row) => ({ appId: row.appid, executorId: row.id })),
    ],
    { id: "executors", keyOf: (row) => `${row.appid}/${row.id}`, none: "None is running." },
  );
  const drivers = new Table(
    [
      name("Driver", (row) => row.id),
      text("State", (row) => row.state ?? "RUNNING", badge),
      optional(number("Restarts", (row) => row.restarts)),
      ...share,
      logs((row) => ({ driverId: row.id })),
    ],
    { id: "drivers", descending: true, none: "None has run here." },
  );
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
    executors.show(state.executors);
    drivers.show([...state.drivers, ...state.finisheddrivers]);
  };
}
