// Builds elements. Strings only ever become text nodes or attribute values, never markup, so a name
// from a log cannot become code.
import { unanswered } from "./api.js";

const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";

/** Arrays are flattened, and null, false and "" are left out. */
export const childrenOf = (content) => content.flat(Infinity).filter(isShown);

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...childrenOf(children));
  return element;
}

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value) || value === "")
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** h("a.quiet", { href }, "text"). The properties are optional. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

export function showTip(event, ...content) {
  const tip = fill(document.getElementById("tip"), content);
  tip.hidden = false;
  const { width, height } = tip.getBoundingClientRect();
  const fitsBelow = event.clientY + height + 24 < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 14, innerWidth - width - 20))}px`;
  tip.style.top = `${event.clientY + (fitsBelow ? 16 : -height - 12)}px`;
}

export function hideTip() {
  document.getElementById("tip").hidden = true;
}

/** A colour of the current theme, as "rgb(r, g, b)", for drawing on a canvas. */
export function colour(name) {
  const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

export const SERIES_COUNT = 8;
export const seriesOf = (id) => `series-${Math.abs(id) % SERIES_COUNT}`;

const scripts = new Map();

/** Loads one of the libraries in ui/vendor, once. */
export function loadLibrary(name) {
  const load = (onload, reject) => {
    const onerror = () => {
      scripts.delete(name);
      reject(unanswered());
    };
    document.head.append(h("script", { src: `ui/vendor/${name}.min.js`, onload, onerror }));
  };
  if (!scripts.has(name)) scripts.set(name, new Promise(load));
  return scripts.get(name);
}
