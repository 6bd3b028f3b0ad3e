// The list of stages.
import { stageTable } from "../parts/lists.js";
import { waitsCard } from "../parts/waits.js";
import { card, dropped, slot } from "../parts/widgets.js";

export function stages({ app, page }) {
  const [waits, table] = [slot(), stageTable(app)];
  page.append(waits, card("Stages", "The parts of jobs between shuffles.", table.node));
  return async () => {
    table.show(await app.get("vonk/stages"));
    waits.show(dropped(app.summary.droppedStages, "stage", "retainedStages"), await waitsCard(app));
  };
}
