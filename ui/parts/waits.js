// Why stages wait.
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { card, link } from "./widgets.js";

/** Nothing if no stage waits, as in a log. */
export async function waitsCard(app, isWanted = () => true) {
  const waits = app.summary.live
    ? (await app.get("vonk/scheduler")).waits.filter((wait) => isWanted(wait.stageId))
    : [];
  const item = ({ stageId, attemptId, pending, kind, reason }) =>
    h(
      "li",
      stageId >= 0
        ? link(app.stageLink(stageId, attemptId), `Stage ${stageId}`)
        : h("span", "A job"),
      h("span.badge.warn", kind),
      h("span", { title: `${plural(pending, "task")} waiting` }, reason),
    );
  return (
    waits.length > 0 &&
    card("Waiting now", "What keeps tasks from running.", h("ul.reasons", waits.map(item)))
  );
}
