// The RDDs that are cached, and one of them.
import { h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { Table, name, number, text } from "../parts/table.js";
import { card, heading, link, meter, slot, tiles } from "../parts/widgets.js";

const footprint = [
  number("In memory", (row) => row.memoryUsed, size),
  number("On disk", (row) => row.diskUsed, size),
];
const cachedShare = (rdd) => `${count(rdd.numCachedPartitions)} / ${count(rdd.numPartitions)}`;

export function storage({ app, page }) {
  const none = app.summary.live
    ? "Nothing is cached."
    : "Nothing was cached at the log's end. A log shows blocks only with spark.eventLog.logBlockUpdates.enabled.";
  const table = new Table(
    [
      text("RDD", (row) => row.id),
      name(
        "Name",
        (row) => row.name,
        (title, { id }) => h("a.clip", { href: app.link("storage/rdd", { id }) }, title),
      ),
      text("Level", (row) => row.storageLevel),
      number(
        "Partitions",
        (row) => row.numCachedPartitions,
        (n, row) => meter(cachedShare(row), n, row.numPartitions, "good"),
      ),
      ...footprint,
    ],
    { none },
  );
  page.append(card("Storage", "RDDs that the program persisted.", table.node));
  return async () => table.show(await app.get("storage/rdd"));
}

export function rdd({ app, page, query }) {
  const top = slot();
  const holders = new Table([name("Executor", (row) => row.address), ...footprint], {
    id: "executors",
  });
  const blocks = new Table([
    text("Block", (row) => row.blockName),
    name("Held by", (row) => row.executors.join(", ")),
    text("Level", (row) => row.storageLevel),
    ...footprint,
  ]);
  page.append(top, card("Executors", null, holders.node), card("Partitions", null, blocks.node));
  return async () => {
    const data = await app.get(`storage/rdd/${Number(query.get("id"))}`);
    top.show(
      heading(
        `RDD ${data.id}: ${data.name}`,
        data.storageLevel,
        link(app.link("storage"), "all storage"),
      ),
      tiles(
        ["Partitions", cachedShare(data)],
        ["In memory", size(data.memoryUsed)],
        ["On disk", size(data.diskUsed)],
      ),
    );
    holders.show(data.dataDistribution ?? []);
    blocks.show(data.partitions ?? []);
  };
}
