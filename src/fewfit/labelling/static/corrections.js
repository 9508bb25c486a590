// Past labels that are open in place of the next item: one that was clicked, or the review queue.

import { toast } from "./dom.js";
import { getJson } from "./link.js";

export class Corrections {
  /** Cards, the open one first. Each has the label in question as `past`. */
  cards = [];
  /** What to show while the cards are on their way. */
  loading = null;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get isOpen() {
    return Boolean(this.loading) || this.cards.length > 0;
  }

  open(past) {
    return this.#load("Opening…", async () => {
      const card = await getJson(`api/items/${past.row}`);
      return card && [{ ...card, past }];
    });
  }

  /** `saved` resolves once every answer given so far is in the store. */
  review(saved) {
    return this.#load("Checking each label against a model that did not see it…", async () => {
      await saved;
      const cards = (await getJson("api/review"))?.cards;
      if (cards?.length === 0) toast("No label looks doubtful.");
      return cards?.map((card, index) => ({ ...card, turn: `${index + 1} of ${cards.length}` }));
    });
  }

  next() {
    const { turn } = this.cards.shift();
    if (turn && !this.cards.length) toast("That was the last doubtful label.");
  }

  /** Show a card again whose correction was undone. */
  reopen(card) {
    this.loading = null;
    this.cards = [card, ...this.cards.filter(({ turn }) => turn && card.turn)];
  }

  close() {
    this.loading = null;
    this.cards = [];
  }

  async #load(message, fetchCards) {
    this.close();
    const mine = (this.loading = { message });
    this.#onChange();
    const cards = await fetchCards();
    if (this.loading !== mine) return;
    this.loading = null;
    this.cards = cards ?? [];
    this.#onChange();
  }
}
