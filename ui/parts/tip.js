// The tip that follows the pointer.
import { fill } from "../lib/dom.js";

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
