// An application's settings and environment.
import { Table, name, text } from "../parts/table.js";
import { card, folded } from "../parts/widgets.js";

const SHOWN_LENGTH = 160;
const brief = (text) => folded({ summary: text.trim().split("\n")[0].slice(0, SHOWN_LENGTH), text });

const SECTIONS = {
  sparkProperties: "Settings",
  runtime: "Runtime",
  hadoopProperties: "Hadoop",
  systemProperties: "System",
  metricsProperties: "Metrics",
  classpathEntries: "Class path",
};

export function settings({ app, page }) {
  let isShown = false;
  const columns = [text("Name", ([key]) => key), name("Value", ([, value]) => value, brief)];
  return async () => {
    if (isShown) return;
    const environment = await app.get("environment");
    environment.runtime = Object.entries(environment.runtime ?? {}).filter(([, value]) => value);
    for (const [section, title] of Object.entries(SECTIONS)) {
      if (!environment[section]?.length) continue;
      const table = new Table(columns, { id: section });
      table.node.classList.add("settings");
      table.show(environment[section]);
      page.append(
        card(
          title,
          section === "sparkProperties" && "Those that were set. Secrets are redacted.",
          table.node,
        ),
      );
    }
    isShown = true;
  };
}
