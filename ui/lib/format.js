// Numbers, times and sizes for people. What is unknown becomes a dash.

export const UNKNOWN = "–";
const known = (show) => (value) => (Number.isFinite(value) ? show(value) : UNKNOWN);

export const count = known((value) => value.toLocaleString("en-US"));
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = known(
  (share) => `${(share * 100).toFixed(Math.abs(share) < 0.095 ? 1 : 0)}%`,
);
export const change = known(
  (share) => (share <= -0.0005 ? "−" : "+") + percent(Math.abs(share)),
);
export const digits = known((value) => String(Number(value.toPrecision(3))));

export const time = known((ms) => {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 179_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const minutes = Math.round(seconds / 60);
  return `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
});

/** A mark on an axis whose marks are `step` apart, with the digits needed to tell them apart. */
export function tick(ms, step) {
  if (ms === 0) return "0";
  if (ms < 1000) return `${Number(ms.toFixed(1))} ms`;
  if (step < 10_000 || (step < 60_000 && ms < 1_000_000))
    return `${Number((ms / 1000).toFixed(3))} s`;
  return ms < 180_000 ? `${ms / 60_000} min` : time(ms).replace(/ 0 (s|min)$/, "");
}

/** A round interval of at least `ms`. */
export function roundStep(ms) {
  const seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600];
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...seconds.map((s) => s * 1000)];
  return steps.find((step) => step >= ms) ?? Math.ceil(ms / 43_200_000) * 43_200_000;
}

export const size = known((bytes) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = bytes < 1024 ? 0 : Math.min(Math.floor(Math.log2(bytes) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
});

export const mebibytes = (value) => size(value * 2 ** 20);

const zoned = (options) => {
  const format = new Intl.DateTimeFormat("sv-SE", { ...options, timeZoneName: "short" });
  return known((ms) => format.format(ms));
};
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
export const clock = zoned(CLOCK);
export const date = zoned({ year: "numeric", month: "2-digit", day: "2-digit", ...CLOCK });

const dayOf = (ms) => new Date(ms).toDateString();

/** The time of day, with the date too unless that is the date of `startMs`. */
export const moment = (ms, startMs) => (dayOf(ms) === dayOf(startMs) ? clock(ms) : date(ms));

/** "count at /a/long/path/job.py:12" loses its folders, so that its end stays in view. */
export const withoutFolders = (name) => name.replace(/ at \S*\//, " at ");

/** Joins the remarks under a figure. Each is [number, words], and is left out if that is 0. */
export const remarks = (...counts) =>
  counts
    .filter(([number]) => number > 0)
    .map(([number, words]) => `${count(number)} ${words}`)
    .join(", ");

/** The server's messages are clauses. One that starts with a setting's or file's name keeps its case. */
export const sentence = (clause) =>
  clause.replace(/^[a-z](?=[a-z]* )/, (c) => c.toUpperCase()).replace(/\.?$/, ".");

export const sum = (items, value) => items.reduce((total, item) => total + (value(item) || 0), 0);
export const most = (items, value) =>
  items.reduce((top, item) => Math.max(top, value(item) || 0), 0);
