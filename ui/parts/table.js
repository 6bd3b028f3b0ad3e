// Tables. A column is { title, value(row), show(value, row), kind, optional }: `value` is what it
// is sorted and searched by, `kind` is "number" or "name", and an optional column goes if no row has
// a value for it.
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { empty } from "./widgets.js";

export const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

export const text = (title, value, show) => ({ title, value, show, kind: "text" });
export const name = (title, value, show) => ({ title, value, show, kind: "name" });
export const number = (title, value, show = count) => ({ title, value, show, kind: "number" });
export const optional = (column) => ({ ...column, optional: true });

function compare(a, b) {
  if (typeof a === "string" || typeof b === "string") return collator.compare(a ?? "", b ?? "");
  return (Number.isFinite(a) ? a : -1) - (Number.isFinite(b) ? b : -1);
}

const inUse = (columns, rows) =>
  columns.filter((c) => !c.optional || rows.some((row) => c.value(row)));

function cell(column, row) {
  const value = column.value(row);
  const isBlank = column.optional && !value;
  return h(`td.${column.kind}`, isBlank ? "" : (column.show?.(value, row) ?? value));
}

function render(columns, rows, title) {
  const head = h("tr", columns.map(title));
  const body = rows.map((row) =>
    h(
      "tr",
      columns.map((column) => cell(column, row)),
    ),
  );
  return h(".scroll", h("table", h("thead", head), h("tbody", body)));
}

/** Rows exactly as given. */
export const plainTable = (columns, rows) =>
  render(inUse(columns, rows), rows, (column) => h(`th.${column.kind}`, column.title));

export function pager(offset, shown, total, go) {
  if (offset === 0 && shown >= total) return null;
  const turn = (label, to, disabled) => h("button", { disabled, onclick: () => go(to) }, label);
  return h(
    ".pager",
    `${count(offset + Math.min(shown, 1))}–${count(offset + shown)}`,
    Number.isFinite(total) && ` of ${count(total)}`,
    turn("Previous", Math.max(offset - PAGE_ROWS, 0), offset === 0),
    turn("Next", offset + PAGE_ROWS, offset + shown >= total),
  );
}

/** A table that sorts, searches and pages, and keeps those choices when its rows are replaced. */
export class Table {
  #rows = [];
  #offset = 0;
  #body = h("div");
  #search = h("input.search", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter rows",
  });

  constructor(columns, { none = "None.", sortBy = 0, descending = false } = {}) {
    Object.assign(this, { columns, none, descending, sorted: columns[sortBy] });
    this.#search.addEventListener("input", () => this.#go(0));
    this.node = h(".table", this.#search, this.#body);
  }

  show(rows) {
    this.#rows = rows;
    this.#search.hidden = rows.length <= 12;
    if (!this.#body.querySelector("details[open]")) this.#go(this.#offset);
  }

  #go(offset) {
    const wanted = this.#search.value.trim().toLowerCase();
    const matches = (row) =>
      this.columns.some((c) =>
        String(c.value(row) ?? "")
          .toLowerCase()
          .includes(wanted),
      );
    const sign = this.descending ? -1 : 1;
    const rows = this.#rows
      .filter((row) => !wanted || matches(row))
      .sort((a, b) => sign * compare(this.sorted.value(a), this.sorted.value(b)));
    this.#offset = offset < rows.length ? offset : 0;
    const page = rows.slice(this.#offset, this.#offset + PAGE_ROWS);
    if (!page.length) return fill(this.#body, empty(wanted ? "Nothing matches." : this.none));
    return fill(
      this.#body,
      render(inUse(this.columns, this.#rows), page, (column) => this.#title(column)),
      pager(this.#offset, page.length, rows.length, (to) => this.#go(to)),
    );
  }

  #title(column) {
    const onclick = () => {
      this.descending = column === this.sorted ? !this.descending : column.kind === "number";
      this.sorted = column;
      this.#go(0);
    };
    const order = column === this.sorted && (this.descending ? "descending" : "ascending");
    return h(`th.${column.kind}`, { "aria-sort": order }, h("button", { onclick }, column.title));
  }
}
