// The scheduler's pools.
import { percent, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import { waitsCard } from "../parts/waits.js";
import { card, link, meter, slot } from "../parts/widgets.js";

const MODES = {
  FIFO: "Scheduling is FIFO: the oldest job takes all the slots that it can use, and pools have no effect.",
  FAIR: "Scheduling is FAIR: pools below their minimum share come first, and the rest divide the slots by weight.",
};

export function pools({ app, page }) {
  const showShare = (share) => meter(percent(share), share, 1);
  const stageLinks = (ids) => ids.map((id) => [link(app.stageLink(id), id), " "]);
  const table = new Table(
    [
      name("Pool", (pool) => pool.name),
      optional(text("Order within", (pool) => pool.mode)),
      optional(number("Minimum share", (pool) => pool.minShare)),
      optional(number("Weight", (pool) => pool.weight)),
      optional(number("Running tasks", (pool) => pool.runningTasks)),
      optional(number("Share of the slots now", (pool) => pool.slotShare, showShare)),
      optional(
        text(
          "Active stages",
          (pool) => pool.activeStages.length,
          (_, pool) => stageLinks(pool.activeStages),
        ),
      ),
      number("Stages", (pool) => pool.stages),
      number("Task time", (pool) => pool.taskMs, time),
      number("Share of the task time", (pool) => pool.timeShare, showShare),
    ],
    { none: "No stage has been submitted." },
  );
  const [mode, waits] = [slot(), slot()];
  page.append(card("Pools", mode, table.node), waits);
  return async () => {
    const scheduler = await app.get("vonk/scheduler");
    mode.show(MODES[scheduler.mode]);
    table.show(scheduler.pools);
    waits.show(await waitsCard(app));
  };
}
