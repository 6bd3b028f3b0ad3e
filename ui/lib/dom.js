// Builds elements. Strings only ever become text nodes or attribute values, never markup, so a name
// from a log cannot become code.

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
