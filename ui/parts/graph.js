// Graphs of stages and of RDDs, laid out by dagre.
import { seriesOf } from "../lib/colours.js";
import { h, svg } from "../lib/dom.js";
import { count, time, withoutFolders } from "../lib/format.js";
import { update } from "../lib/update.js";
import { loadLibrary } from "../lib/vendor.js";
import { empty } from "./widgets.js";

const NODE_LIMIT = 400;
const [WIDTH, HEIGHT] = [196, 66];

const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function box({ title, name, note, href, look, tint, share }, { x, y }) {
  const paint = { fill: `var(--${tint})` };
  return svg(
    `a.node.${look}`,
    { href, transform: `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})` },
    svg("title", `${title}\n${name}`),
    svg("rect.frame", { width: WIDTH, height: HEIGHT, rx: 8 }),
    svg("circle", { cx: 16, cy: 17, r: 4, style: paint }),
    svg("text.title", { x: 26, y: 21 }, clipped(title, 23)),
    svg("text", { x: 12, y: 38 }, clipped(withoutFolders(name), 29)),
    svg("text.quiet", { x: 12, y: 54 }, clipped(note, 30)),
    share < 1 &&
      svg("rect", { x: 8, y: HEIGHT - 4, width: (WIDTH - 16) * share, height: 3, style: paint }),
  );
}

/** A curve that leaves one box's right side and enters the next one's left, through dagre's bends. */
function arrow(from, bends, to) {
  const end = { x: to.x - WIDTH / 2 - 2, y: to.y };
  const points = [{ x: from.x + WIDTH / 2, y: from.y }, ...bends.slice(2, -2), end];
  const curves = points.slice(1).map(({ x, y }, i) => {
    const middle = (points[i].x + x) / 2;
    return `C${middle} ${points[i].y} ${middle} ${y} ${x} ${y}`;
  });
  return svg("path.edge", { d: `M${points[0].x} ${points[0].y}${curves.join("")}m-6 -4l6 4l-6 4` });
}

export class Graph {
  node = h(".graph.scroll");
  #drawn = "";

  /** Nodes are { id, parents, title, name, note, href, look, tint, share }. */
  async show(nodes) {
    const drawn = JSON.stringify(nodes);
    if (drawn === this.#drawn) return;
    if (!nodes.length) return void update(this.node, empty("The log does not describe this graph."));
    await loadLibrary("dagre");
    this.#drawn = drawn;

    const shown = new Map(
      nodes
        .toSorted((a, b) => a.id - b.id)
        .slice(-NODE_LIMIT)
        .map((node) => [`${node.id}`, node]),
    );
    const { dagre } = globalThis;
    const graph = new dagre.graphlib.Graph();
    graph.setGraph({ rankdir: "LR", nodesep: 14, ranksep: 44, marginx: 2, marginy: 2 });
    for (const id of shown.keys()) graph.setNode(id, { width: WIDTH, height: HEIGHT });
    for (const [id, { parents }] of shown)
      for (const parent of parents.map(String))
        if (parent !== id && shown.has(parent)) graph.setEdge(parent, id, {});
    dagre.layout(graph);

    const isFirst = !this.node.querySelector("svg");
    const { width, height } = graph.graph();
    const fitted = { width: `${width}px`, maxWidth: "100%", minWidth: `${width * 0.75}px` };
    update(
      this.node,
      nodes.length > NODE_LIMIT &&
        empty(`The last ${NODE_LIMIT} of ${count(nodes.length)} are drawn.`),
      svg(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, style: fitted },
        graph
          .edges()
          .map((edge) => arrow(graph.node(edge.v), graph.edge(edge).points, graph.node(edge.w))),
        [...shown].map(([id, node]) => box(node, graph.node(id))),
      ),
    );
    if (isFirst) this.#revealStart();
  }

  /** The top left corner of a large layout may be empty. */
  #revealStart() {
    const [first] = [...this.node.querySelectorAll(".node")]
      .map((node) => node.getBoundingClientRect())
      .sort((a, b) => a.left - b.left || a.top - b.top);
    const { top, bottom } = this.node.getBoundingClientRect();
    if (first.bottom > bottom) this.node.scrollTop = first.top - (top + bottom) / 2;
  }
}

export function stageNodes(app, stages) {
  const lastAttempts = new Map(
    stages.toSorted((a, b) => a.attempt - b.attempt).map((stage) => [stage.id, stage]),
  );
  return [...lastAttempts.values()].map(
    ({ id, attempt, name, state, parents, progress: { done, total }, durationMs }) => {
      const tasks = `${count(done)} / ${count(total)} tasks`;
      const notes = { SKIPPED: "skipped", PENDING: `waiting, ${tasks}` };
      return {
        id,
        parents,
        name,
        title: `Stage ${id}${attempt ? `, attempt ${attempt + 1}` : ""}`,
        note: notes[state] ?? `${tasks} · ${time(durationMs)}`,
        href: app.stageLink(id, attempt),
        look: state.toLowerCase(),
        tint: { FAILED: "bad", SKIPPED: "faint" }[state] ?? seriesOf(id),
        share: state === "ACTIVE" ? done / Math.max(total, 1) : 1,
      };
    },
  );
}

/** Spark records the operation that made an RDD as JSON text. */
function operationOf(scope) {
  try {
    return String(JSON.parse(scope).name ?? "");
  } catch {
    return "";
  }
}

export const rddNodes = (rdds) =>
  rdds.map(({ id, parents, name, scope, callSite, cached, barrier }) => ({
    id,
    parents,
    title: operationOf(scope) || name || "RDD",
    name: callSite || name || "",
    note: [`RDD ${id}`, cached && "cached", barrier && "barrier", operationOf(scope) && name]
      .filter(Boolean)
      .join(" · "),
    look: "rdd",
    tint: cached ? "good" : "faint",
    share: 1,
  }));
