// Past labels that are open in place of the next item: one that was clicked, or the review queue.

import { toast } from "./dom.js";
import { getJson } from "./link.js";

export class Corrections {
  /** Cards, the open one first. Each has the label in question as `past`, and in a review the number still `doubtful`. */
  cards = [];
  /** What to show while the cards are on their way. */
  loading = null;
  #saved;
  #onChange;

  /** `saved()` resolves once every answer given so far is in the store. */
  constructor(saved, onChange) {
    this.#saved = saved;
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

  review() {
    return this.#load("Checking each label against a model that did not see it…", async () => {
      await this.#saved();
      const cards = (await getJson("api/review"))?.cards;
      if (cards?.length === 0) toast("No label is left that looks doubtful.");
      return cards;
    });
  }

  /** A review goes on until the server has no card left. */
  next() {
    if (this.cards.shift().doubtful && !this.cards.length) this.review();
  }

  /** Show a card again whose correction was undone. */
  reopen(card) {
    this.loading = null;
    this.cards = [card, ...this.cards.filter(({ doubtful }) => doubtful && card.doubtful)];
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
