// The line to the server. Requests go one at a time, in order, and are sent again until answered.

import { toast } from "./dom.js";

const RETRY_MS = 1000;
const GONE = 410;
// After a reload, the old page's lock can take a moment to be released.
const LOCK_TRIES = 5;
const LOCK_RETRY_MS = 200;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A name that survives a reload. A duplicated tab inherits it, finds it taken and makes its own. */
export async function claimTab() {
  let name = sessionStorage.tab ?? crypto.randomUUID();
  for (let tries = 1; !(await holdLock(name)); tries++) {
    if (tries < LOCK_TRIES) await pause(LOCK_RETRY_MS);
    else name = crypto.randomUUID();
  }
  return (sessionStorage.tab = name);
}

/** Whether this page got the lock, which it then keeps until it is closed. */
function holdLock(name) {
  return new Promise((resolve) => {
    navigator.locks.request(name, { ifAvailable: true }, (lock) => {
      resolve(Boolean(lock));
      return lock && new Promise(() => {});
    });
  });
}

export class Link {
  /** What the server last said of the session. */
  state = null;
  /** Why requests are failing, while they are. */
  outage = null;
  /** Whether the page is reloading itself, which keeps its unsaved changes. */
  isReloading = false;
  #last = Promise.resolve();
  #onChange;

  constructor(tab, onChange) {
    this.tab = tab;
    this.#onChange = onChange;
  }

  /** `request` gives the action and its fields when its turn comes, and so sees all earlier replies. */
  send(request, onReply = () => {}) {
    const exchange = async () => {
      const { action, ...fields } = request();
      const hand = this.state?.hand.map((card) => [card.row, card.spot_check]) ?? [];
      const reply = await this.#insist(action, { tab: this.tab, data: this.state?.data, hand, ...fields });
      onReply(reply);
      this.state = reply.state ?? this.state;
      if (reply.message) toast(reply.message);
      this.#onChange();
    };
    this.#last = this.#last.then(exchange).catch(reportError);
    return this.#last;
  }

  /** Resolves once all earlier requests are answered, and the state is fresh. */
  sync() {
    return this.send(() => ({ action: "sync" }));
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
      await pause(RETRY_MS);
    }
  }

  /** The server now has other data, in which this page's row numbers mean something else. */
  #startAfresh() {
    this.isReloading = true;
    location.reload();
    return new Promise(() => {});
  }
}

/** The response to a GET, or null after telling the user why there is none. */
export async function get(path) {
  const response = await fetch(path).catch(() => null);
  if (response?.ok) return response;
  const reply = await response?.json().catch(() => null);
  toast(reply?.message ?? "fewfit is not answering. See the terminal in which it runs.");
  return null;
}

export const getJson = async (path) => (await get(path))?.json();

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
