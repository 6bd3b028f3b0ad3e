// Arranges a timeline's tasks in lanes, one for each slot in use, and paints them. Painting writes
// pixels rather than shapes, so a frame costs a few nanoseconds for each task in view.

export const SUCCEEDED = 0;
export const FAILED = 1;
export const KILLED = 2;
const MOST_LANES = 1024; // For one executor, or for jobs. Beyond it, items overlap.

/** Deals `items`, which are in order of start, into the fewest lanes in which none overlap. */
export function pack(items, startOf, endOf) {
  const lanes = [];
  const ends = [];
  for (const item of items) {
    const start = startOf(item);
    let lane = 0;
    while (lane < Math.min(ends.length, MOST_LANES) && ends[lane] > start) lane++;
    (lanes[lane] ??= []).push(item);
    ends[lane] = endOf(item);
  }
  return lanes;
}

/** The first position in a lane whose item ends at or after `ms`. */
export function firstEnding(lane, endOf, ms) {
  let [low, high] = [0, lane.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (endOf(lane[middle]) < ms) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One band for each executor that has slots or tasks. Times are from the timeline's start. */
export function bandsOf({ executors, tasks, startMs }) {
  const { start } = tasks;
  const owned = executors.map(() => []);
  tasks.executor.forEach((executor, task) => owned[executor]?.push(task));
  return executors
    .map((executor, index) => {
      const order = owned[index].sort((a, b) => start[a] - start[b]);
      const lanes = packSlots(order, tasks, Math.min(executor.slots || MOST_LANES, MOST_LANES));
      return {
        executor,
        lanes,
        rows: Math.max(lanes.length, Math.min(executor.slots, MOST_LANES), 1),
        slots: executor.slots || lanes.length,
        from: executor.addedMs ? executor.addedMs - startMs : -Infinity,
        to: executor.removedMs ? executor.removedMs - startMs : Infinity,
      };
    })
    .filter((band) => band.lanes.length || band.executor.slots > 0)
    .sort((a, b) => a.executor.id.localeCompare(b.executor.id, "en", { numeric: true }));
}

// Spark stamps a task's end after it has started the next one in the slot. Once every slot has a
// lane, a task therefore joins the lane that frees first.
function packSlots(order, { start, duration }, slots) {
  const lanes = [];
  const ends = [];
  for (const task of order) {
    let lane = 0;
    let earliest = 0;
    for (; lane < ends.length && ends[lane] > start[task]; lane++)
      if (ends[lane] < ends[earliest]) earliest = lane;
    if (lane === slots) lane = earliest;
    (lanes[lane] ??= []).push(task);
    ends[lane] = start[task] + duration[task];
  }
  return lanes;
}

/** "rgb(r, g, b)" as one pixel of an ImageData. */
export function pixelOf(colour) {
  const [r, g, b] = colour.match(/[\d.]+/g).map(Number);
  return (0xff000000 | (b << 16) | (g << 8) | r) >>> 0;
}

/**
 * Paints a lane's tasks on `line`, a row of pixels that starts at `from` ms and has `scale` pixels
 * a millisecond, and adds to `busy` the share of each pixel that they cover.
 */
export function paintLane(lane, { start, duration, state }, pixelFor, { from, scale }, line, busy) {
  const width = line.length;
  let reserved = 0; // A failure stays visible, however short it is and whatever follows.
  for (
    let at = firstEnding(lane, (task) => start[task] + duration[task], from);
    at < lane.length;
    at++
  ) {
    const task = lane[at];
    const left = Math.max((start[task] - from) * scale, 0);
    if (left >= width) break;
    const right = Math.min((start[task] + duration[task] - from) * scale, width);
    const first = left | 0;
    let last = Math.max(right - left > 5 ? (right | 0) - 1 : Math.ceil(right), first + 1);
    if (state[task] === FAILED) last = Math.min(Math.max(last, first + 2), width);

    const pixel = pixelFor(task);
    for (let x = Math.max(first, reserved); x < last; x++) line[x] = pixel;
    if (state[task] === FAILED) reserved = last;
    for (let x = first; x < right; x++) busy[x] += Math.min(right, x + 1) - Math.max(left, x);
  }
}
