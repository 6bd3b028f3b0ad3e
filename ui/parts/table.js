// Tables. A column is { title, value(row), show(value, row), kind, optional }: `value` is what it
// is sorted by, `kind` is "number" or "name", and an optional column goes if no row has a value for it.
import { address, remember } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, moment, size } from "../lib/format.js";
import { update } from "../lib/update.js";
import { empty } from "./widgets.js";

export const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

export const text = (title, value, show) => ({ title, value, show, kind: "text" });
export const name = (title, value, show) => ({ title, value, show, kind: "name" });
export const number = (title, value, show = count) => ({ title, value, show, kind: "number" });
export const optional = (column) => ({ ...column, optional: true });
export const bytes = (title, field) => optional(number(title, (row) => row[field], size));
export const when = (app, title, field) =>
  number(
    title,
    (row) => row[field],
    (ms) => moment(ms, app.summary.startMs),
  );

function compare(a, b) {
  if (typeof a === "string" || typeof b === "string") return collator.compare(a ?? "", b ?? "");
  return (Number.isFinite(a) ? a : -1) - (Number.isFinite(b) ? b : -1);
}

const inUse = (columns, rows) =>
  columns.filter((c) => !c.optional || rows.some((row) => c.value(row)));

function cell(column, row) {
  const value = column.value(row);
  const isBlank = column.optional && !value;
  const content = isBlank ? "" : (column.show?.(value, row) ?? value);
  return h(`td.${column.kind}`, { "data-key": column.title }, content);
}

/** What a reader sees of a node: neither buttons nor what is folded away. */
function visibleText(node) {
  if (node instanceof Text) return node.data;
  return node.matches("pre, button") ? "" : [...node.childNodes].map(visibleText).join(" ");
}

const normalised = (words) => words.replaceAll(/\s+/g, " ").trim().toLowerCase();

function render(columns, rows, title, keyOf = columns[0].value) {
  const head = h("tr", columns.map(title));
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-key": keyOf(row) },
      columns.map((column) => cell(column, row)),
    ),
  );
  return h(".scroll", h("table", h("thead", head), h("tbody", body)));
}

/** Rows exactly as given. */
export const plainTable = (columns, rows) =>
  render(inUse(columns, rows), rows, (column) => h(`th.${column.kind}`, column.title));

/** The first row of the page that an address names. */
export const pageOffset = (page) => (Math.max(Number.parseInt(page) || 1, 1) - 1) * PAGE_ROWS;

export function pager(offset, shown, total, go) {
  if (offset === 0 && shown >= total) return null;
  const turn = (label, to, disabled) => h("button", { disabled, onclick: () => go(to) }, label);
  return h(
    ".pager",
    shown > 0 && `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}`,
    turn("Previous", Math.max(offset - PAGE_ROWS, 0), offset === 0),
    turn("Next", offset + PAGE_ROWS, offset + shown >= total),
  );
}

/** A table that filters, sorts and pages, and keeps those choices in the address. */
export class Table {
  #rows = [];
  #texts = new WeakMap();
  #offset;
  #body = h("div");
  #search = h("input.search", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter rows",
    oninput: () => this.#choose(0),
  });

  /** `id` tells a page's tables apart. `keyOf` does so for rows, if the first column does not. */
  constructor(columns, { id, keyOf, none = "None.", sortBy, descending = false } = {}) {
    const titled = (wanted) => columns.find(({ title }) => title === wanted);
    Object.assign(this, { columns, keyOf, none, descending, sorted: titled(sortBy) ?? columns[0] });
    this.prefix = id ? `${id}.` : "";
    this.usualOrder = this.#order();
    this.node = h(".table", this.#search, this.#body);

    const chosen = (choice) => address().query.get(this.prefix + choice) ?? "";
    const column = titled(chosen("sort").replace(/^-/, ""));
    if (column) [this.sorted, this.descending] = [column, chosen("sort").startsWith("-")];
    this.#search.value = chosen("filter");
    this.#offset = pageOffset(chosen("page"));
  }

  show(rows) {
    this.#rows = rows;
    const isInUse = this.#search.value || this.#search === document.activeElement;
    this.#search.hidden = rows.length <= 12 && !isInUse;
    this.#draw();
  }

  #order() {
    return `${this.descending ? "-" : ""}${this.sorted.title}`;
  }

  #choose(offset) {
    this.#offset = offset;
    remember({
      [`${this.prefix}filter`]: this.#search.value,
      [`${this.prefix}sort`]: this.#order() !== this.usualOrder && this.#order(),
      [`${this.prefix}page`]: offset && offset / PAGE_ROWS + 1,
    });
    this.#draw();
  }

  #textOf(row) {
    const read = (column) => normalised(visibleText(cell(column, row)));
    if (!this.#texts.has(row)) this.#texts.set(row, this.columns.map(read).join("\n"));
    return this.#texts.get(row);
  }

  #draw() {
    const wanted = normalised(this.#search.value);
    const sign = this.descending ? -1 : 1;
    const rows = this.#rows
      .filter((row) => !wanted || this.#textOf(row).includes(wanted))
      .sort((a, b) => sign * compare(this.sorted.value(a), this.sorted.value(b)));
    const offset = this.#offset < rows.length ? this.#offset : 0;
    const page = rows.slice(offset, offset + PAGE_ROWS);
    if (!page.length) return update(this.#body, empty(wanted ? "Nothing matches." : this.none));
    return update(
      this.#body,
      render(inUse(this.columns, this.#rows), page, (column) => this.#title(column), this.keyOf),
      pager(offset, page.length, rows.length, (to) => this.#choose(to)),
    );
  }

  #title(column) {
    const onclick = () => {
      this.descending = column === this.sorted ? !this.descending : column.kind === "number";
      this.sorted = column;
      this.#choose(0);
    };
    const order = column === this.sorted && (this.descending ? "descending" : "ascending");
    return h(
      `th.${column.kind}`,
      { "aria-sort": order, "data-key": column.title },
      h("button", { onclick }, column.title),
    );
  }
}
