// The executor timeline: jobs, busy slots and every task against time, on one canvas.
import { SERIES_COUNT, colour, seriesOf } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { count, most, roundStep, sum, tick, time } from "../lib/format.js";
import { FAILED, KILLED, bandsOf, firstEnding, pack, paintLane, pixelOf } from "./lanes.js";
import { hideTip, showTip } from "./tip.js";
import { dropped, empty, slot, swatch } from "./widgets.js";
import { Zoom } from "./zoom.js";

const GUTTER = 92;
const AXIS = 22;
const USAGE = 44;
const GAP = 10;
const STATES = ["succeeded", "failed", "killed", "not ended"];
const SERIES = Array.from({ length: SERIES_COUNT }, (_, id) => seriesOf(id));
const COLOURS = [
  ...SERIES,
  "bad",
  "faint",
  "muted",
  "text",
  "line",
  "idle",
  "surface",
  "busy",
  "busy-soft",
];

export class Timeline {
  #canvas = h("canvas", { tabindex: 0, role: "img" });
  #none = empty("No task has run.");
  #dropped = slot();
  #data = null;
  #frame = 0;

  /** `room` is the most pixels that the lanes take. Timelines that share `zoom` move together. */
  constructor(app, { room = 300, zoom = new Zoom(), legend = true } = {}) {
    Object.assign(this, { app, room, zoom });
    const key = (name, label) => h("li", swatch(name), label);
    const keys = [
      key("series-0", "a colour for each stage"),
      key("bad", "failed"),
      key("faint", "killed"),
      key("idle", "no task"),
    ];
    const foot = legend && h(".timeline-foot", h("ul.legend", keys), zoom.buttons());
    this.plot = h("div", this.#canvas, foot);
    this.node = h(".timeline", this.#dropped, this.#none, this.plot);

    zoom.attach(
      this.#canvas,
      GUTTER,
      () => this.#redraw(),
      (event) => this.#open(event),
    );
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", hideTip);
    new ResizeObserver(() => this.#redraw()).observe(this.node);
  }

  /** `jobs` are { id, name, startMs, endMs, failed }. `originMs` is the time that the axis calls 0. */
  show(data, jobs = [], originMs = null) {
    const { start, duration } = data.tasks;
    this.#dropped.show(dropped(data.droppedTasks, "task", "retainedTasks"));
    this.#none.hidden = start.length > 0 || data.droppedTasks > 0;
    this.plot.hidden = start.length === 0;
    if (start.length === 0) return;

    const spans = jobs
      .map((job) => ({ ...job, from: job.startMs - data.startMs, to: job.endMs - data.startMs }))
      .filter((span) => span.to >= span.from)
      .sort((a, b) => a.from - b.from);
    const first = start.reduce((a, b) => Math.min(a, b), spans[0]?.from ?? Infinity);
    const last = start.reduce(
      (a, b, task) => Math.max(a, b + duration[task]),
      most(spans, (span) => span.to),
    );
    this.#data = data;
    this.origin = originMs === null ? first : originMs - data.startMs;
    this.jobLanes = pack(
      spans,
      (span) => span.from,
      (span) => span.to,
    );
    this.bands = bandsOf(data).filter(
      (band) => band.lanes.length || (band.from < last && band.to > this.origin),
    );
    this.colours = Object.fromEntries(COLOURS.map((name) => [name, colour(name)]));
    this.#layOut();
    this.#canvas.setAttribute(
      "aria-label",
      `${count(start.length)} tasks over ${time(last - first)}`,
    );
    this.zoom.cover(this, last - this.origin);
  }

  #layOut() {
    this.jobHeight = Math.min(16, 64 / Math.max(this.jobLanes.length, 1));
    this.usageTop = AXIS + (this.jobLanes.length && this.jobLanes.length * this.jobHeight + GAP);
    this.lanesTop = this.usageTop + USAGE + GAP;
    const gap = this.bands.length > 60 ? 0 : this.bands.length > 16 ? 2 : 5;
    this.laneHeight = Math.min(18, this.room / sum(this.bands, (band) => band.rows));
    if (this.laneHeight > 2) this.laneHeight = Math.floor(this.laneHeight);
    let top = 0;
    for (const band of this.bands) {
      Object.assign(band, { top, height: band.rows * this.laneHeight });
      top += band.height + gap;
    }
    this.height = Math.ceil(this.lanesTop + top) + 4;
    this.#canvas.style.height = `${this.height}px`;
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#data && this.#canvas.clientWidth > GUTTER) this.draw();
    });
  }

  /** Where a time of the data lies, in CSS pixels. */
  #x(ms) {
    const share = (ms - this.origin - this.zoom.from) / this.zoom.span;
    return GUTTER + Math.min(Math.max(share, 0), 1) * (this.width - GUTTER);
  }

  draw() {
    const ratio = devicePixelRatio;
    this.width = this.#canvas.clientWidth;
    Object.assign(this.#canvas, {
      width: Math.round(this.width * ratio),
      height: Math.round(this.height * ratio),
    });
    const pen = this.#canvas.getContext("2d");
    const usage = this.#drawLanes(pen, ratio);
    pen.scale(ratio, ratio);
    pen.font = `11px ${getComputedStyle(this.node).fontFamily}`;
    pen.textBaseline = "middle";
    this.#drawAxis(pen);
    this.#drawJobs(pen);
    this.#drawUsage(pen, usage, ratio);
    this.#drawLabels(pen);
    this.zoom.drawSelection(pen, this.height, this.colours.busy);
  }

  /** Returns the busy and the existing slots at each pixel. */
  #drawLanes(pen, ratio) {
    const { tasks, stages } = this.#data;
    const width = Math.round((this.width - GUTTER) * ratio);
    const image = pen.createImageData(width, Math.ceil((this.height - this.lanesTop) * ratio));
    const pixels = new Uint32Array(image.data.buffer);
    const [busy, slots] = [new Float32Array(width), new Float32Array(width)];
    const view = { from: this.zoom.from + this.origin, scale: width / this.zoom.span };

    const [bad, faint, idle] = ["bad", "faint", "idle"].map((name) => pixelOf(this.colours[name]));
    const ofStage = stages.map((stage) => pixelOf(this.colours[seriesOf(stage.id)]));
    const pixelFor = (task) =>
      tasks.state[task] === FAILED
        ? bad
        : tasks.state[task] === KILLED
          ? faint
          : ofStage[tasks.stage[task]];

    for (const band of this.bands) {
      const [born, died] = [band.from, band.to].map((ms) =>
        Math.round((this.#x(ms) - GUTTER) * ratio),
      );
      for (let x = born; x < died; x++) slots[x] += band.slots;
      for (let row = 0, painted = -1; row < band.rows; row++) {
        const [top, bottom] = [row, row + 1].map((n) =>
          Math.floor((band.top + n * this.laneHeight) * ratio),
        );
        const line = pixels.subarray(top * width, (top + 1) * width);
        if (top !== painted) line.fill(idle, born, died); // Thin lanes share a row of pixels.
        painted = top;
        paintLane(band.lanes[row] ?? [], tasks, pixelFor, view, line, busy);
        for (let y = top + 1; y < bottom - (bottom - top > 4); y++) pixels.set(line, y * width);
      }
    }
    pen.putImageData(image, Math.round(GUTTER * ratio), Math.round(this.lanesTop * ratio));
    return { busy, slots };
  }

  #drawAxis(pen) {
    const { from, span } = this.zoom;
    const step = roundStep((span * 90) / (this.width - GUTTER));
    for (let ms = Math.ceil(from / step) * step; ms < from + span; ms += step) {
      const x = Math.round(this.#x(ms + this.origin));
      pen.fillStyle = this.colours.line;
      pen.fillRect(x, 2, 1, this.lanesTop - GAP - 2);
      pen.fillStyle = this.colours.muted;
      const label = tick(ms, step);
      if (x + 5 + pen.measureText(label).width < this.width) pen.fillText(label, x + 5, 9);
    }
  }

  #drawJobs(pen) {
    this.jobLanes.forEach((lane, row) => {
      const top = AXIS + row * this.jobHeight;
      for (const job of lane) {
        const [left, right] = [this.#x(job.from), this.#x(job.to)];
        if (right <= GUTTER || left >= this.width) continue;
        pen.fillStyle = job.failed ? this.colours.bad : this.colours.muted;
        pen.fillRect(left, top, Math.max(right - left - 1, 1), Math.max(this.jobHeight - 2, 1));
        if (this.jobHeight < 14 || right - left < 10 + 7 * String(job.id).length) continue;
        pen.fillStyle = this.colours.surface;
        const label = `${job.id}  ${job.name.slice(0, 80)}`;
        pen.fillText(
          pen.measureText(label).width + 10 < right - left ? label : job.id,
          left + 4,
          top + 7.5,
        );
      }
    });
  }

  #drawUsage(pen, { busy, slots }, ratio) {
    this.usage = { busy, slots, ratio };
    const peak = Math.max(most(slots, Number), 1);
    const bottom = this.usageTop + USAGE;
    const area = (name, valueAt) => {
      pen.beginPath();
      pen.moveTo(GUTTER, bottom);
      for (let x = 0; x < busy.length; x++)
        pen.lineTo(GUTTER + x / ratio, bottom - (valueAt(x) / peak) * USAGE);
      pen.lineTo(this.width, bottom);
      pen.fillStyle = this.colours[name];
      pen.fill();
    };
    area("idle", (x) => slots[x]);
    area("busy-soft", (x) => Math.min(busy[x], peak));
    this.peak = peak;
  }

  #drawLabels(pen) {
    pen.fillStyle = this.colours.muted;
    const label = (text, y) => pen.fillText(text, 0, y, GUTTER - 8);
    if (this.jobLanes.length) label("Jobs", AXIS + 7);
    label("Slots in use", this.usageTop + USAGE / 2 - 7);
    label(`of ${count(this.peak)}`, this.usageTop + USAGE / 2 + 7);
    let free = -Infinity;
    for (const { executor, top, height } of this.bands) {
      const y = this.lanesTop + top + height / 2;
      if (y < free) continue;
      label(executor.id === "driver" ? "Driver" : `Executor ${executor.id.slice(0, 12)}`, y);
      free = y + 13;
    }
  }

  /** What lies under the pointer: its tip, and perhaps its address. */
  #find({ offsetX: x, offsetY: y }) {
    if (!this.#data || x < GUTTER || y < AXIS) return null;
    const msPerPixel = this.zoom.span / (this.width - GUTTER);
    const ms = this.origin + this.zoom.from + (x - GUTTER) * msPerPixel;
    const under = (lane = [], startOf, endOf) => {
      const item = lane[firstEnding(lane, endOf, ms - msPerPixel)];
      return item !== undefined && startOf(item) <= ms + msPerPixel ? item : null;
    };
    if (y < this.usageTop) {
      const job = under(
        this.jobLanes[Math.floor((y - AXIS) / this.jobHeight)],
        (j) => j.from,
        (j) => j.to,
      );
      return (
        job && {
          href: this.app.jobLink(job.id),
          tip: [`Job ${job.id}`, job.name, time(job.to - job.from)],
        }
      );
    }
    if (y < this.lanesTop) {
      const at = Math.floor((x - GUTTER) * this.usage.ratio);
      const busy = Math.min(Math.round(this.usage.busy[at]), this.peak);
      return {
        tip: [
          `At ${time(ms - this.origin)}`,
          `${count(busy)} of ${count(this.usage.slots[at])} slots in use`,
        ],
      };
    }
    const band = this.bands.findLast(({ top }) => top <= y - this.lanesTop);
    const { start, duration } = this.#data.tasks;
    const row = Math.floor((y - this.lanesTop - band.top) / this.laneHeight);
    const lane = band.lanes[Math.min(row, band.rows - 1)];
    const task = under(
      lane,
      (t) => start[t],
      (t) => start[t] + duration[t],
    );
    return task === null ? null : this.#describe(task, band.executor);
  }

  #describe(task, executor) {
    const { tasks, stages } = this.#data;
    const stage = stages[tasks.stage[task]];
    return {
      href: this.app.stageLink(stage.id, stage.attempt),
      tip: [
        `Task ${tasks.id[task]} of stage ${stage.id}`,
        stage.name,
        `${time(tasks.duration[task])}, ${STATES[tasks.state[task]]}`,
        `Executor ${executor.id} on ${executor.host}`,
      ],
    };
  }

  #hover(event) {
    const found = !event.buttons && this.#find(event);
    this.#canvas.style.cursor = found?.href ? "pointer" : "";
    if (!found) return hideTip();
    const [title, ...lines] = found.tip;
    return showTip(
      event,
      h("b", title),
      lines.map((line) => h("div", line)),
    );
  }

  #open(event) {
    const href = this.#find(event)?.href;
    if (href) location.hash = href;
  }
}
