// The images of the coming items, fetched ahead, and why any of them cannot be shown.

import { el } from "./dom.js";

const images = new Map();
const problems = new Map();

export const pictureProblem = (item) => problems.get(item?.image);

/** Whether the item has an image that is neither on screen nor known to be missing. */
export const isLoading = (item) => Boolean(item?.image) && !images.get(item.image).naturalWidth && !pictureProblem(item);

export const picture = (item) => Object.assign(images.get(item.image), { alt: item.summary, title: item.summary });

/** Fetch these items' images, and let go of all others. `onChange` is called as each arrives or fails. */
export function preload(items, onChange) {
  const wanted = new Set(items.map((item) => item.image).filter(Boolean));
  for (const known of [images, problems]) for (const src of known.keys()) if (!wanted.has(src)) known.delete(src);
  for (const src of wanted) if (!images.has(src)) images.set(src, el("img", { src, onload: () => onChange(), onerror: () => explain(src, onChange) }));
}

async function explain(src, onChange) {
  const response = await fetch(src).catch(() => null);
  if (response?.status !== 404) {
    const image = images.get(src);
    return setTimeout(() => image && images.get(src) === image && (image.src = src), 1000); // The server is away.
  }
  problems.set(src, (await response.json()).message);
  onChange();
}
