// The classes with their keys and colours, those of unsaved answers too.

const HUES = [262, 55, 160, 10, 305, 205, 95, 345, 130, 235];
const GOLDEN_ANGLE = 137.5;
const DIGIT = /^\+?0*([0-9])(?:[.,]0*)?$/;
const NUMBER = /^[-+]?[0-9.,]*[0-9]$/;

export function colourOf({ colour } = {}) {
  if (colour === undefined) return undefined;
  return `oklch(${colour % 2 ? 0.72 : 0.64} 0.16 ${HUES[colour] ?? (colour * GOLDEN_ANGLE) % 360})`;
}

export const named = (classes, wanted) => classes.find(({ name }) => name === wanted);

/** The rule of the store's `key_for`, so that a new class's key works before the server replies. */
function keyFor(name, free) {
  const digit = name.match(DIGIT)?.[1];
  return NUMBER.test(name) || digit ? free.find((key) => key === digit) : free[0];
}

export function withUnsaved({ classes, free_keys: free }, labels) {
  const all = [...classes];
  for (const name of labels) {
    if (named(all, name)) continue;
    const key = keyFor(name, free.filter((key) => !all.some((entry) => entry.key === key)));
    all.push({ name, key, count: 1 });
  }
  return all;
}
