// Charts, drawn by Chart.js in the theme's colours.
import { colour } from "../lib/colours.js";
import { fill, h } from "../lib/dom.js";
import { count, digits, most, plural, roundStep, tick, time } from "../lib/format.js";
import { loadLibrary } from "../lib/vendor.js";

/** Releases the charts of a page that has gone. */
export function dropCharts() {
  for (const chart of Object.values(globalThis.Chart?.instances ?? {})) chart.destroy();
}

export class Plot {
  node = h(".plot");
  #chart = null;

  /** `make` returns Chart.js's configuration. */
  async show(label, make) {
    await loadLibrary("chart");
    const { Chart } = globalThis;
    Object.assign(Chart.defaults, { color: colour("muted"), borderColor: colour("line") });
    Object.assign(Chart.defaults.font, {
      family: getComputedStyle(document.body).fontFamily,
      size: 11,
    });
    const { type, data, options, tip } = make();
    const tooltip = {
      displayColors: false,
      callbacks: { title: () => "", label: ({ raw }) => tip(raw) },
    };
    const common = {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: { legend: { display: false }, tooltip },
    };
    if (this.#chart) {
      Object.assign(this.#chart, { data, options: { ...common, ...options } }).update();
    } else {
      const canvas = h("canvas", { role: "img", "aria-label": label });
      fill(this.node, canvas);
      this.#chart = new Chart(canvas, { type, data, options: { ...common, ...options } });
    }
  }
}

const axis = (text, more) => ({
  type: "linear",
  title: { display: true, text },
  border: { display: false },
  ...more,
});

function timeAxis(text, longest, more) {
  const stepSize = roundStep(longest / 8);
  const max = (Math.floor(longest / stepSize) + 1) * stepSize;
  return axis(text, {
    min: 0,
    max,
    ticks: { stepSize, maxRotation: 0, callback: (ms) => tick(ms, stepSize) },
    ...more,
  });
}

/** How many tasks took how long. Those from `slowMs` on stand out. */
export function histogram(sorted, slowMs) {
  const width = roundStep(sorted.at(-1) / 60);
  const bins = Array.from({ length: Math.floor(sorted.at(-1) / width) + 1 }, (_, i) => ({
    x: (i + 0.5) * width,
    y: 0,
  }));
  for (const ms of sorted) bins[Math.floor(ms / width)].y++;
  const [usual, slow] = [colour("busy"), colour("accent")];
  const backgroundColor = bins.map(({ x }) => (x + width / 2 > slowMs ? slow : usual));
  const data = bins.map(({ x, y }) => ({ x, y: y || null }));
  return {
    type: "bar",
    data: {
      datasets: [
        { data, backgroundColor, minBarLength: 3, barPercentage: 0.9, categoryPercentage: 1 },
      ],
    },
    options: {
      scales: {
        x: timeAxis("Task time", sorted.at(-1), { offset: false, grid: { display: false } }),
        y: axis("Tasks", { ticks: { precision: 0, maxTicksLimit: 6 } }),
      },
    },
    tip: ({ x, y }) =>
      `${plural(y ?? 0, "task")} of ${tick(x - width / 2, width)} to ${tick(x + width / 2, width)}`,
  };
}

/** Tasks from the quickest to the slowest: flat if the work is even, with a hook if it is skewed. */
export function ranking(sorted) {
  const points = Math.min(sorted.length, 400);
  const data = Array.from({ length: points + 1 }, (_, i) => ({
    x: (i / points) * 100,
    y: sorted[Math.max(Math.ceil((i * sorted.length) / points) - 1, 0)],
  }));
  const line = {
    borderColor: colour("busy"),
    backgroundColor: colour("busy-wash"),
    borderWidth: 2,
    pointRadius: 0,
  };
  return {
    type: "line",
    data: { datasets: [{ data, fill: true, stepped: "after", ...line }] },
    options: {
      scales: {
        x: axis("Share of tasks", { max: 100, ticks: { stepSize: 25, callback: (x) => `${x}%` } }),
        y: timeAxis("Task time", sorted.at(-1)),
      },
    },
    tip: ({ x, y }) => `${digits(x)}% of the tasks took ${time(y)} or less`,
  };
}

/** Time and cost against the number of executors. `marks` maps a number to what is special about it. */
export function sweep(points, marks) {
  const series = (field, name, yAxisID) => ({
    data: points.map((point) => ({ x: point.executors, y: point[field], point })),
    yAxisID,
    borderWidth: 2,
    borderColor: colour(name),
    backgroundColor: colour(name),
    pointRadius: points.map(({ executors }) => (marks.has(executors) ? 6 : 0)),
  });
  const titled = (scale, name) => ({ ...scale, title: { ...scale.title, color: colour(name) } });
  const cost = axis("Core-hours", { position: "right", min: 0, grid: { display: false } });
  return {
    type: "line",
    data: {
      datasets: [series("predicted_ms", "busy", "y"), series("core_hours", "accent", "cost")],
    },
    options: {
      interaction: { mode: "nearest", axis: "xy", intersect: false },
      scales: {
        x: axis("Executors", {
          min: points[0].executors,
          max: points.at(-1).executors,
          ticks: { precision: 0 },
        }),
        y: titled(
          timeAxis(
            "Time",
            most(points, (point) => point.predicted_ms),
          ),
          "busy",
        ),
        cost: titled(cost, "accent"),
      },
    },
    tip: ({ point: { executors, predicted_ms, core_hours } }) =>
      `${count(executors)}: ${time(predicted_ms)}, ${digits(core_hours)} core-hours ${marks.get(executors) ?? ""}`,
  };
}
