// Which classes a typed text finds, closest first.

const plain = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").replace(/[_\s]+/g, " ").toLowerCase();
const words = (text) => plain(text).split(/[^\p{L}\p{N}]+/u).filter(Boolean);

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

/** The closest first, and of equals the commonest. */
function matches(classes, query) {
  const ranked = classes.map((entry) => ({ ...entry, rank: closeness(entry.name, query) }));
  return ranked.filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank || b.count - a.count);
}

/** What to offer for the text. Enter takes the first: the text itself, or the class that it is but for case. */
export function results(classes, query) {
  const names = matches(classes, query).map(({ name }) => name);
  const same = names.find((name) => name.toLowerCase() === query.toLowerCase());
  return [...new Set([same ?? query, ...names, query])];
}
