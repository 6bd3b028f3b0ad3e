// What a running task's code is doing. Asking interrupts the task, so it is done only on request.
import { h } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import { card, heading, notice, slot } from "../parts/widgets.js";

export function taskStack({ app, page, query }) {
  const [taskId, executorId] = [query.get("taskId"), query.get("executorId")];
  const [when, frames] = [slot(), slot()];

  async function look() {
    try {
      const { stackTrace } = await app.get("threads", { taskId, executorId });
      frames.show(h("pre", stackTrace.elems.join("")));
    } catch (error) {
      frames.show(notice("warn", sentence(error.message)));
    }
    when.show(`At ${clock(Date.now())}, the innermost call first.`);
  }

  page.append(
    heading(`Task ${taskId}`, executorId && `on executor ${executorId}`),
    card("Stack", when, h(".search", h("button", { onclick: look }, "Look again")), frames),
  );
  return () => when.hasChildNodes() || look();
}
