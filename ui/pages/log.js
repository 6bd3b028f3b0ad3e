// The output of an executor or a driver: its end first, then whatever is added or asked for.
import { request, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { card, heading, link, notice, slot } from "../parts/widgets.js";

const PIECE_BYTES = 100 * 1024;
const CATCH_UP_BYTES = 4 * 1024 * 1024;

async function readPiece(query) {
  const response = await request("log/", query);
  const [start, end, total] = response.headers.get("Vonk-Log-Range").split(/\D/).map(Number);
  return { start, end, total, bytes: new Uint8Array(await response.arrayBuffer()) };
}

const continuesCharacter = (byte) => (byte & 0xc0) === 0x80;

export function log({ app, page, query }) {
  const which = Object.fromEntries(query);
  const [top, range, trouble, text] = [slot(), slot(), slot(), h("pre.log", { tabindex: 0 })];
  const earlier = h("button", { onclick: showEarlier }, "Earlier");
  const decoder = new TextDecoder();
  let [start, end] = [null, null];

  /** Leaves a character that the piece's start cuts for the piece before. */
  function wholeCharacters(piece) {
    let cut = 0;
    while (piece.start > 0 && cut < 3 && continuesCharacter(piece.bytes[cut])) cut++;
    start = piece.start + cut;
    return piece.bytes.subarray(cut);
  }

  function describe(total) {
    earlier.disabled = start === 0;
    range.show(total ? `${size(end - start)} of ${size(total)}` : "It is empty.");
  }

  async function showEarlier() {
    earlier.disabled = true;
    try {
      const offset = Math.max(start - PIECE_BYTES, 0);
      const piece = await readPiece({ ...which, offset, byteLength: start - offset });
      const fromEnd = text.scrollHeight - text.scrollTop;
      text.prepend(new TextDecoder().decode(wholeCharacters(piece)));
      text.scrollTop = text.scrollHeight - fromEnd;
      describe(piece.total);
      trouble.show();
    } catch (error) {
      earlier.disabled = false;
      trouble.show(notice("bad", error.message));
    }
  }

  const other = which.logType === "stdout" ? "stderr" : "stdout";
  top.show(
    heading(
      which.driverId ?? `Executor ${which.executorId}`,
      which.appId,
      !app && link(withQuery("#/logPage", { ...which, logType: other }), `see ${other}`),
    ),
  );
  page.append(top, trouble, card(which.logType, range, h(".search", earlier), text));

  return async () => {
    const byteLength = end === null ? PIECE_BYTES : CATCH_UP_BYTES;
    const piece = await readPiece({ ...which, offset: end, byteLength });
    const follows = text.scrollHeight - text.scrollTop - text.clientHeight < 4;
    const bytes = end === null ? wholeCharacters(piece) : piece.bytes;
    if (bytes.length) text.append(decoder.decode(bytes, { stream: true }));
    end = piece.end;
    if (follows) text.scrollTop = text.scrollHeight;
    describe(piece.total);
  };
}
