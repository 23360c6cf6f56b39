// The connection behind Watch and Tune.

import { ApiSocket } from "./api-socket.js";

const RETRY_MS = 1000;
const SILENCE_SECONDS = 5;
// These get a second socket, so that the first one's silence always means a lost server.
const SLOW_REQUESTS = ["feel", "save", "level", "collision", "walkable", "find"];
const SLOW_SECONDS = 150; // a save may load levels, for which the server allows 120 s

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Fires "online", with `hello` set, then "offline" or "refused", and reconnects for ever. */
export class PageApi extends EventTarget {
  hello = null;
  #quick = null;
  #slow = null;

  async run() {
    for (;;) {
      // A browser hides why a handshake failed. If plain HTTP works, it was a refusal.
      const refused = (await serverAnswers()) && (await this.#serve()) === "refused";
      this.dispatchEvent(new Event(refused ? "refused" : "offline"));
      await sleep(RETRY_MS);
    }
  }

  /** Resolves to an object or an ArrayBuffer, or to null if there is no connection. */
  async ask(type, fields = {}) {
    if (!this.hello) return null;
    if (!SLOW_REQUESTS.includes(type)) return this.#quick.ask(type, fields);
    if (!this.#slow || this.#slow.isClosed) this.#slow = new ApiSocket(SLOW_SECONDS);
    return this.#slow.ask(type, fields);
  }

  /** Run `task` every `periodMs()`, one at a time, while the page is online and visible. */
  async poll(periodMs, task) {
    for (;;) {
      const started = performance.now();
      if (this.hello && !document.hidden) await task().catch(reportError);
      await sleep(started + (this.hello ? periodMs() : 50) - performance.now());
    }
  }

  /** Resolves when the socket closes, to the cause. */
  async #serve() {
    this.#quick = new ApiSocket(SILENCE_SECONDS);
    this.hello = await this.#quick.ask("hello");
    if (this.hello) this.dispatchEvent(new Event("online"));
    const cause = await this.#quick.closed;
    this.hello = null;
    this.#slow?.close();
    return cause;
  }
}

function serverAnswers() {
  const signal = AbortSignal.timeout(SILENCE_SECONDS * 1000);
  return fetch("icon.svg", { cache: "no-store", signal }).then(
    (response) => response.status < 500,
    () => false,
  );
}
