// Amounts as people type and read them. The server has them as JavaScript spells numbers.

const THIN_SPACE = "\u202f";

let decimal = null;

/** `amounts` is null where the labels are classes. */
export function useAmounts(amounts) {
  decimal = amounts?.decimal;
}

export const hasAmounts = () => Boolean(decimal);

/** A label as it is shown. An amount has the data's decimal mark. */
export function written(label) {
  if (!decimal) return label;
  return label.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, THIN_SPACE)).replace(".", decimal);
}

/** The label for a typed amount, if it is one. Where 1,250 leaves the mark open, the data's decides. */
export function amountOf(typed) {
  const text = typed.normalize("NFKC").replace("−", "-").replace("。", ".");
  const grouped = text.match(/^([-+]?[1-9]\d{0,2}([ ',.])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?$/);
  const isGrouped = grouped && (grouped[2] !== decimal || text.match(/[.,]/g).length > 1);
  const plain = isGrouped ? `${grouped[1].replaceAll(grouped[2], "")}.${grouped[3] ?? ""}` : text.replace(",", ".");
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?$/i.test(plain) ? String(Number(plain)) : undefined;
}

/** From blue for the lowest of `count` bands to orange for the highest. */
export function bandColour(band, count) {
  const share = band / Math.max(count - 1, 1);
  return `oklch(${0.55 + 0.25 * share} 0.17 ${255 + 175 * share})`;
}
