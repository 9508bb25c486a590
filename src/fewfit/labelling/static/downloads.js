// The Download menu.

import { $, el } from "./dom.js";
import { get } from "./link.js";

const menu = $("downloads");

/** `saved` resolves once every answer given so far is in the store. */
export function offerDownloads(saved) {
  for (const button of menu.querySelectorAll("button")) {
    button.onclick = () => download(button.dataset.download, saved);
  }
  addEventListener("click", (event) => (menu.open &&= menu.contains(event.target)));
}

async function download(what, saved) {
  const summary = menu.querySelector("summary");
  Object.assign(menu, { open: false, inert: true });
  summary.textContent = what === "labels" ? "Writing…" : "Training…";
  try {
    await saved();
    const response = await get(`download/${what}`);
    if (!response) return;
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download: decodeURIComponent(response.headers.get("X-File-Name")) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } finally {
    menu.inert = false;
    summary.textContent = "Download";
  }
}
