// What this tab has changed: the changes that the server has yet to save, and those that can be undone.
//
// A change takes effect on the page at once. The server's reply holds the request that undoes it.
// Both lists survive a reload.

const MOST_UNDOS = 200;

export class Changes {
  /** Oldest first: `{serial, request}`, or `{undoes, request}` with the undone change's serial. */
  pending;
  /** Oldest first: `{serial, inverse}`. */
  #undoable;
  /** By serial, the card that an answer was given to. */
  #cards = new Map();
  #link;
  #key;

  constructor(link) {
    this.#link = link;
    this.#key = `changes of ${link.tab}`;
    [this.pending, this.#undoable] = JSON.parse(sessionStorage[this.#key] ?? "[[], []]");
    this.pending.forEach((change) => this.#send(change));
  }

  get canUndo() {
    return this.#undoable.length > 0;
  }

  /** `card` is what an answer was given to. */
  make(request, card) {
    const serial = crypto.randomUUID();
    this.#cards.set(serial, card);
    this.#undoable.push({ serial });
    if (this.#undoable.length > MOST_UNDOS) this.#cards.delete(this.#undoable.shift().serial);
    this.#add({ serial, request: { ...request, asked_in: this.#link.state.data } });
  }

  /** Take back the newest change. Returns its card, if it had one. */
  undo() {
    const { serial, inverse } = this.#undoable.pop();
    this.#add({ undoes: serial, request: inverse });
    return this.#cards.get(serial);
  }

  /** The tab's queue as it will be once all is saved. Empty while only the server can tell. */
  get queue() {
    let queue = this.#link.state.hand;
    for (const { serial, undoes } of this.pending) {
      if (!this.#cards.has(serial ?? undoes)) return []; // made before a reload
      const card = this.#cards.get(serial ?? undoes);
      if (!card || card.past) continue;
      queue = queue.filter(({ row }) => row !== card.row);
      if (undoes) queue = [card, ...queue];
    }
    return queue;
  }

  /** The labels of answers that are not yet saved. */
  get labels() {
    return this.pending.map(({ request }) => request?.label).filter(Boolean);
  }

  #add(change) {
    this.pending.push(change);
    this.#remember();
    this.#send(change);
  }

  #send(change) {
    // A change that was refused has no inverse, and undoing it does nothing.
    this.#link.send(
      () => change.request ?? { action: "sync" },
      ({ undo: inverse }) => {
        this.pending.shift();
        if (change.serial) this.#noteInverse(change.serial, inverse);
        this.#remember();
      },
    );
  }

  #noteInverse(serial, inverse) {
    for (const waiting of this.pending) if (waiting.undoes === serial) waiting.request = inverse;
    this.#undoable = this.#undoable.flatMap((done) => (done.serial !== serial ? done : inverse ? { serial, inverse } : []));
  }

  #remember() {
    sessionStorage[this.#key] = JSON.stringify([this.pending, this.#undoable]);
  }
}
