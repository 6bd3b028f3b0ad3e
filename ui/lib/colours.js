// The theme and its colours.
import { h } from "./dom.js";

/** A colour of the current theme, as "rgb(r, g, b)", for drawing on a canvas. */
export function colour(name) {
  const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

export const SERIES_COUNT = 8;
export const seriesOf = (id) => `series-${Math.abs(id) % SERIES_COUNT}`;

export function restoreTheme() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
}

export function switchTheme() {
  const isDark = localStorage.theme
    ? localStorage.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = isDark ? "light" : "dark";
  restoreTheme();
}
