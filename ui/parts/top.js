// The bar at the top of every page.
import { h } from "../lib/dom.js";
import { update } from "../lib/update.js";
import { badge } from "./widgets.js";

const stateOf = ({ live, completed }) => (live ? "LIVE" : completed ? "COMPLETE" : "INCOMPLETE");

/** `lag` is what to say in place of the application's state, if the page may be out of date. */
export function drawTop({ site, version, summary, tabs, currentTab, lag, onTheme }) {
  const state = lag ?? (summary && stateOf(summary));
  const tab = ([title, href]) =>
    h("a", { href, "aria-current": title === currentTab && "page" }, title);
  document.title = [currentTab, summary?.name, "Vonk"].filter(Boolean).join(" · ");
  update(
    document.getElementById("top"),
    h(
      "a.brand",
      { href: "#/", title: `Vonk ${version}` },
      h("img", { src: "ui/icon.svg", alt: "" }),
      "Vonk",
      h("span", site),
    ),
    h("nav", tabs.map(tab)),
    h("span.clip.quiet", summary?.name),
    state && badge(state),
    h("button.theme", { onclick: onTheme, title: "Light or dark", "aria-label": "Light or dark" }),
  );
}
