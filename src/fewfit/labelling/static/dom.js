// Elements are built, never parsed from strings, so users' text stays text.

export const $ = (id) => document.getElementById(id);

export function el(tag, { vars = {}, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(vars)) node.style.setProperty(`--${name}`, value);
  node.append(...children.filter(Boolean));
  return node;
}

export const span = (className, text) => el("span", { className }, text);
export const clipped = (text, className = "") => el("span", { className: `clip ${className}`, title: text }, text);
export const dot = (colour) => el("span", { className: "dot", vars: colour ? { colour } : {} });
export const key = (name) => el("kbd", {}, name);
export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;

const drawn = new WeakMap();

/** Rebuild a node only when its inputs change, so that scrolling, focus and clicks survive. */
export function redraw(node, inputs, build) {
  const signature = JSON.stringify(inputs);
  if (drawn.get(node) === signature) return false;
  drawn.set(node, signature);
  node.replaceChildren(...build().filter(Boolean));
  return true;
}

let toastTimer;

export function toast(message) {
  Object.assign($("toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 5000);
}
