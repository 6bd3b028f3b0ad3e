// Talks to the server. Addresses are relative, so that a proxy may add a prefix.

/** Arrays repeat their name, and what is undefined or empty is left out. */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().map((v) => [name, v]),
  );
  const text = String(new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")));
  return text ? `${path}?${text}` : path;
}

export const unanswered = () =>
  Object.assign(new Error("The server does not answer. It may have ended."), { gone: true });

/** The response, or else an error with the server's message. */
export async function request(path, query, method = "GET") {
  // fetch() refuses an address that inherits a user and password from the page's.
  const address = new URL(withQuery(path, query), location.origin + location.pathname);
  const response = await fetch(address, { method, cache: "no-store" }).catch(() => {
    throw unanswered();
  });
  if (response.ok) return response;
  const text = await response.text();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error((isJson ? JSON.parse(text).message : text) || `HTTP ${response.status}`);
}

export async function get(path, query) {
  const response = await request(path, query);
  return response.json().catch(() => Promise.reject(unanswered())); // It was cut off.
}

/** One application: where its data and its pages are. `ids` is its id and perhaps its attempt's. */
export class App {
  constructor(ids, inHistory) {
    const path = ids.map(encodeURIComponent).join("/");
    this.base = `api/v1/applications/${path}`;
    this.home = inHistory ? `#/history/${path}` : "#";
    this.summary = null;
  }

  get(route, query) {
    return get(`${this.base}/${route}`, query);
  }

  link(route, query) {
    return withQuery(`${this.home}/${route}`, query);
  }

  jobLink(id) {
    return this.link("jobs/job", { id });
  }

  queryLink(id) {
    return this.link("SQL/execution", { id });
  }

  stageLink(id, attempt) {
    return this.link("stages/stage", { id, attempt });
  }

  /** The word for what has begun and not ended. */
  get running() {
    return this.summary.completed ? "unfinished" : "running";
  }
}
