// The line to the server. Changes go one at a time, in order, and are sent again until answered.

import { toast } from "./dom.js";

const RETRY_MS = 1000;
const GONE = 410;

/** A name that survives a reload. A duplicated tab inherits it, finds it taken and makes its own. */
function claimTab(name = sessionStorage.tab ?? crypto.randomUUID()) {
  return new Promise((resolve) => {
    const hold = () => {
      resolve((sessionStorage.tab = name));
      return new Promise(() => {});
    };
    navigator.locks
      .request(name, { signal: AbortSignal.timeout(1000) }, hold)
      .catch(() => resolve(claimTab(crypto.randomUUID())));
  });
}

export class Link {
  state = null;
  /** Answers that the server has not yet acknowledged. */
  pending = [];
  outage = null;
  #tab = claimTab();
  #last = Promise.resolve();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  async answer(answer) {
    this.pending.push(answer);
    this.#onChange();
    await this.send("answer", () => answer, () => this.pending.shift());
  }

  /** `body` is called when the request's turn comes, and so sees all earlier replies. */
  send(action, body = () => ({}), onReply = () => {}) {
    const exchange = async () => {
      const queue = this.state?.hand.map((card) => [card.row, card.spot_check]) ?? [];
      const message = { tab: await this.#tab, data: this.state?.data, hand, ...body() };
      const reply = await this.#insist(action, message);
      onReply();
      this.state = reply.state ?? this.state;
      if (reply.message) toast(reply.message);
      this.#onChange();
    };
    this.#last = this.#last.then(exchange).catch(reportError);
    return this.#last;
  }

  async #insist(action, message) {
    const headers = { "Content-Type": "application/json" };
    const request = { method: "POST", headers, body: JSON.stringify(message), keepalive: true };
    for (;;) {
      try {
        const response = await fetch(`api/${action}`, request);
        const reply = await response.json();
        if (response.status === GONE) return this.#startAfresh();
        this.outage = response.status < 500 ? null : reply.message;
        if (!this.outage) return reply;
      } catch {
        this.outage = "fewfit is not answering. Run “fewfit label” again, and this page carries on.";
      }
      this.#onChange();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** The server now has other data, in which this page's row numbers mean something else. */
  #startAfresh() {
    sessionStorage.unsent = this.pending.length;
    this.pending = [];
    location.reload();
    return new Promise(() => {});
  }
}

/** A reader of `path` that keeps one request in flight, and always ends on the newest. */
export function follower(onReply) {
  let wanted, fetched, running;
  return async (path) => {
    wanted = path;
    if (running) return;
    running = true;
    try {
      while (fetched !== wanted) {
        const asked = wanted;
        const response = await fetch(asked);
        if (!response.ok) return;
        onReply(await response.json());
        fetched = asked;
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error; // An outage is the link's to report.
    } finally {
      running = false;
    }
  };
}
