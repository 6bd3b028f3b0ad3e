// The stretch of time that timelines show, and the gestures that change it.
import { h } from "../lib/dom.js";

const SHORTEST_MS = 5;
const DRAG_PIXELS = 4;

export class Zoom {
  from = 0;
  span = 1;
  #whole = 1;
  #lengths = new Map();
  #listeners = [];
  #selection = null;

  /** Says how long one of the timelines is. A view of everything grows with it. */
  cover(timeline, ms) {
    const showsAll = this.span >= this.#whole;
    this.#lengths.set(timeline, ms);
    this.#whole = Math.max(...this.#lengths.values(), SHORTEST_MS);
    this.#set(this.from, showsAll ? this.#whole : this.span);
  }

  #set(from, span) {
    this.span = Math.min(Math.max(span, SHORTEST_MS), this.#whole);
    this.from = Math.min(Math.max(from, 0), this.#whole - this.span);
    for (const listener of this.#listeners) listener();
  }

  /** `anchor` is the share of the width that stays in place. */
  #scale(factor, anchor = 0.5) {
    const span = Math.max(this.span * factor, SHORTEST_MS);
    this.#set(this.from + (this.span - span) * anchor, span);
  }

  #pan(share) {
    this.#set(this.from + this.span * share, this.span);
  }

  #actions = [
    ["ArrowLeft", "‹", "Earlier", () => this.#pan(-0.25)],
    ["ArrowRight", "›", "Later", () => this.#pan(0.25)],
    ["-", "−", "Zoom out", () => this.#scale(2)],
    ["+", "+", "Zoom in", () => this.#scale(0.5)],
    ["0", "All", "Show everything", () => this.#set(0, Infinity)],
  ];

  buttons() {
    const button = ([, text, title, onclick]) =>
      h("button", { title, "aria-label": title, onclick }, text);
    return h(".buttons", h("span.quiet", "Drag across to zoom"), this.#actions.map(button));
  }

  attach(canvas, gutter, onChange, onClick) {
    const shareAt = (x) => Math.min(Math.max((x - gutter) / (canvas.clientWidth - gutter), 0), 1);
    const on = (type, listener) => canvas.addEventListener(type, listener, { passive: false });
    this.#listeners.push(onChange);

    on(
      "keydown",
      (event) => event.ctrlKey || this.#actions.find(([key]) => key === event.key)?.[3](),
    );
    on("wheel", (event) => {
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey)
        this.#scale(Math.exp(event.deltaY / 200), shareAt(event.offsetX));
      else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
        this.#pan(sideways / canvas.clientWidth);
      else return;
      event.preventDefault();
    });
    on("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#selection = [event.offsetX, event.offsetX];
    });
    on("pointermove", (event) => {
      if (!this.#selection) return;
      this.#selection[1] = event.offsetX;
      onChange();
    });
    on("pointercancel", () => (this.#selection = null));
    on("pointerup", (event) => {
      if (!this.#selection) return;
      const [left, right] = this.#selection.sort((a, b) => a - b);
      this.#selection = null;
      if (right - left < DRAG_PIXELS) onClick(event);
      else
        this.#set(
          this.from + this.span * shareAt(left),
          this.span * (shareAt(right) - shareAt(left)),
        );
    });
  }

  drawSelection(pen, height, colour) {
    if (!this.#selection) return;
    const [from, to] = this.#selection;
    Object.assign(pen, { globalAlpha: 0.2, fillStyle: colour });
    pen.fillRect(from, 0, to - from, height);
  }
}
