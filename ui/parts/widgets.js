// The small pieces that pages are made of.
import { request, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, percent, plural, sentence, sum, time } from "../lib/format.js";
import { update } from "../lib/update.js";

/** Content that a page updates each time it loads. It takes no room of its own. */
export function slot() {
  const node = h(".slot");
  return Object.assign(node, { show: (...content) => update(node, content) });
}

export const card = (title, hint, ...content) =>
  h(
    "section.card",
    { "data-key": title },
    h(".card-head", h("h2", title), hint && h("p", hint)),
    content,
  );

export const heading = (title, ...facts) =>
  h(
    ".heading",
    h("h1", title),
    h(
      "p.facts",
      facts.filter(Boolean).map((fact) => h("span", fact)),
    ),
  );

/** Each figure is [label, value, note], or false to leave it out. */
export const tiles = (...figures) =>
  h(
    "dl.tiles",
    figures
      .filter(Boolean)
      .map(([label, value, note]) =>
        h(".tile", h("dt", label), h("dd", value), h("dd.note", note)),
      ),
  );

export const notice = (tone, ...content) => h(`.notice.${tone}`, { role: "status" }, content);
export const empty = (text) => h("p.empty", text);
export const link = (href, ...content) => h("a", { href }, content);

/** Says that a list lacks its oldest `number` rows, if it does. */
export const dropped = (number, noun, limit) =>
  number > 0 &&
  notice("plain", `No longer kept: ${plural(number, `older ${noun}`)} (spark.ui.${limit}).`);

/** A link to an address from a log or another process, which must be a web address. */
export const outsideLink = (href, text) =>
  /^https?:\/\//i.test(href ?? "")
    ? h("a", { href, rel: "noreferrer" }, text)
    : h("span", { title: href }, text);

/** Links to a process's two logs on the worker at `origin`, which is "" for this server. */
export const logLinks = (origin, query) =>
  ["stderr", "stdout"].map((logType) => {
    const href = withQuery("#/logPage", { ...query, logType });
    return [origin ? outsideLink(`${origin}/${href}`, logType) : link(href, logType), " "];
  });

/** Asks first, and then posts `id` to `route`. The next refresh shows the effect. */
export function killButton(verb, what, route, id) {
  async function onclick() {
    if (!confirm(`${verb} ${what}?`)) return;
    await request(route, { id }, "POST").catch((error) => alert(sentence(error.message)));
  }
  return h("button.kill", { onclick, "aria-label": `${verb} ${what}` }, verb);
}

const TONES = {
  good: ["SUCCEEDED", "SUCCESS", "COMPLETE", "COMPLETED", "FINISHED", "ALIVE"],
  busy: ["RUNNING", "ACTIVE", "LIVE", "LAUNCHING"],
  bad: ["FAILED", "DEAD", "LOST", "ERROR"],
  warn: [
    ...["INCOMPLETE", "WAITING", "EXCLUDED", "DECOMMISSIONED", "STANDBY", "RECOVERING"],
    ...["RESTARTED", "RELAUNCHING", "UNFINISHED", "OUTPUT LOST", "NO ANSWER", "UPDATING"],
  ],
};

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "plain";
  return h(`span.badge.${tone}`, String(status).toLowerCase());
}

/** A supervised driver that has crashed is not plainly running. */
export const processBadge = ({ state, restarts }) =>
  badge(TONES.busy.includes(state) && restarts ? "RESTARTED" : state);

const part = (name, share) =>
  h("i", { style: { width: `${share * 100}%`, background: `var(--${name})` } });

/** A number with a bar for its share of `whole`. */
export const meter = (text, value, whole, name = "busy") =>
  h(
    "span.meter",
    h("span", text),
    h("span.bar", part(name, whole > 0 ? Math.min(value / whole, 1) || 0 : 0)),
  );

export function progress({ done, running, failed, total }) {
  const whole = Math.max(total, done + running, 1);
  return h(
    "span.meter",
    h(
      "span",
      failed > 0 && h("span.failures", `${count(failed)} failed`),
      `${count(done)} / ${count(total)}`,
    ),
    h("span.bar", part("good", done / whole), part("busy", running / whole)),
  );
}

/** How a time divides. Each part is [label, ms, colour]. */
export function breakdown(parts) {
  const shown = parts.filter(([, ms]) => ms > 0);
  const whole = sum(shown, ([, ms]) => ms);
  const key = ([label, ms, name]) =>
    h("li", swatch(name), label, h("b", time(ms)), h("span.quiet", percent(ms / whole)));
  return [
    h(
      ".bar.wide",
      shown.map(([, ms, name]) => part(name, ms / whole)),
    ),
    h("ul.legend", shown.map(key)),
  ];
}

export const swatch = (name) => h("i.swatch", { style: { background: `var(--${name})` } });

/** One line, which opens to show the whole text if there is more. */
export const folded = ({ summary, text }) =>
  summary === text.trim() ? summary : h("details", h("summary", summary), h("pre", text));

/** Nothing if there is no `failure`. */
export const failureNotice = (failure) => failure && notice("bad", folded(failure));

/** Each choice is [value, label]. */
export const select = (properties, choices) =>
  h(
    "select",
    properties,
    choices.map(([value, label]) => h("option", { value }, label)),
  );
