// The history server's list of applications.
import { App, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { date, time } from "../lib/format.js";
import { Table, name, number, optional, text } from "../parts/table.js";
import { badge, card, slot } from "../parts/widgets.js";

function title(row) {
  const app = new App([row.id, row.attemptId].filter(Boolean), true);
  return [h("a.clip", { href: app.link("") }, row.name || row.id), h(".clip.quiet", row.id)];
}

export function applications({ page }) {
  const table = new Table(
    [
      name(
        "Application",
        (row) => `${row.name} ${row.id}`,
        (_, row) => title(row),
      ),
      optional(text("Attempt", (row) => row.attemptId)),
      text("Status", (row) => (row.completed ? "COMPLETE" : "INCOMPLETE"), badge),
      text("User", (row) => row.sparkUser),
      text("Spark", (row) => row.appSparkVersion),
      number("Started", (row) => row.startTimeEpoch, date),
      number("Duration", (row) => (row.completed ? row.duration : NaN), time),
    ],
    {
      sortBy: "Started",
      descending: true,
      keyOf: (row) => `${row.id}/${row.attemptId}`,
      none: "The folder holds no event log yet.",
    },
  );
  const unread = slot();
  page.append(card("Applications", "The event logs in this server's folder.", table.node), unread);
  return async () => {
    const [apps, problems] = await Promise.all([
      get("api/v1/applications"),
      get("api/v1/vonk/problems"),
    ]);
    table.show(
      apps.flatMap(({ id, name, attempts }) =>
        attempts.map((attempt) => ({ id, name, ...attempt })),
      ),
    );
    const item = ({ log, message }) => h("li", h("b", log), h("span", message));
    unread.show(
      problems.length > 0 &&
        card("Logs that could not be read", null, h("ul.problems", problems.map(item))),
    );
  };
}
