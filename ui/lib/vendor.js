// The libraries in ui/vendor, which are large and so load at first use.
import { unanswered } from "./api.js";
import { h } from "./dom.js";

const scripts = new Map();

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
