// Refreshes content in place. An element that is still wanted stays the same element, and so keeps
// its focus, its scrolling, its selected text and whether it is open.
import { childrenOf } from "./dom.js";

const HANDLERS = ["onclick", "onchange"];
const SELF_UPDATING = ".slot, .table, .timeline, .plot, .graph";

const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const isReusable = (node) => !node.matches?.(SELF_UPDATING);

function copy(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = value ?? ""; // The security policy bars the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  reconcile(old, [...fresh.childNodes]);
}

function reconcile(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].filter(isReusable), kindOf);
  const nodes = wanted.map((fresh) => {
    const old = isReusable(fresh) && spare.get(kindOf(fresh))?.shift();
    if (old && old !== fresh) copy(old, fresh);
    return old || fresh;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes)
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
}

/** As `fill`. Among elements of one kind, `data-key` says which are the same. */
export function update(element, ...children) {
  const focused = document.activeElement;
  const toNode = (child) => (child instanceof Node ? child : new Text(child));
  reconcile(element, childrenOf(children).map(toNode));
  // An element loses the focus when it moves.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  return element;
}
