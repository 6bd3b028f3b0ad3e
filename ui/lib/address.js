// What people choose on a page lives in its address, so that Back, a reload and a link keep it.

/** The address after "#": its path and its query. */
export function address() {
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { path, query: new URLSearchParams(search) };
}

/** Changes the query without adding to the history. An empty value is left out. */
export function remember(choices) {
  const { path, query } = address();
  for (const [name, value] of Object.entries(choices))
    if (value) query.set(name, value);
    else query.delete(name);
  history.replaceState(history.state, "", `#${path}${query.size ? `?${query}` : ""}`);
}
