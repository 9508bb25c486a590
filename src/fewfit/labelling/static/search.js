// Which classes a typed text finds, and whether Enter takes one of them or the text itself.

const plain = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").replace(/[_\s]+/g, " ").toLowerCase();
const words = (text) => plain(text).split(/[^\p{L}\p{N}]+/u).filter(Boolean);
const isCode = (name) => /^[\p{Lu}\p{N}\p{P}\p{S}]{1,4}$/u.test(name);

/** From 0 for the name itself to 4 for all words anywhere in it; -1 for no match. */
function closeness(name, query) {
  const [whole, part] = [plain(name), plain(query)];
  const typed = part.split(" ");
  return [
    name === query,
    whole === part,
    whole.startsWith(part),
    typed.every((start) => words(name).some((word) => word.startsWith(start))),
    typed.every((piece) => whole.includes(piece)),
  ].indexOf(true);
}

/**
 * Whether the text is plainly `name` cut short: it stops in the middle of one of its words.
 * `A` beside `A+` or `AA`, `1` beside `10` and `spam` beside `not spam` are names in their own right.
 */
function abbreviates(query, name) {
  if (plain(name) === plain(query)) return true;
  if (isCode(name) || !/\p{L}$/u.test(query)) return false;
  const [typed, whole] = [words(query), words(name)];
  let at = -1;
  const isInOrder = typed.every((start) => (at = whole.findIndex((word, index) => index > at && word.startsWith(start))) >= 0);
  return isInOrder && !whole.includes(typed.at(-1));
}

/** The closest first, and of equals the commonest. */
export function matches(classes, query) {
  const ranked = classes.map((entry) => ({ ...entry, rank: closeness(entry.name, query) }));
  return ranked.filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank || b.count - a.count);
}

/** What to offer for the text. Enter takes the first. */
export function results(classes, query) {
  const names = matches(classes, query).map(({ name }) => name);
  if (names.includes(query)) return names;
  return names.length && abbreviates(query, names[0]) ? [...names, query] : [query, ...names];
}
