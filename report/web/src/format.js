// Formats numbers and source locations for display.

/** @import {MaybeNumber} from "#types" */

export const UNMEASURED = "–";
const integerFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const threeDigitFormat = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

/** Formats an exact count, or `?` if it was withheld. @param {MaybeNumber | undefined} value */
export function formatCount(value) {
  return value == null ? "?" : integerFormat.format(value);
}

/** `0.52`, `57.8`, `601,828`. @param {MaybeNumber} value */
export function formatDecimal(value) {
  if (value === null) return UNMEASURED;
  return value < 1 ? value.toFixed(2) : value < 100 ? threeDigitFormat.format(value) : integerFormat.format(value);
}

/** `9,500`, `12.3k`, `1.25G`. @param {MaybeNumber | undefined} value */
export function formatCompactNumber(value) {
  if (value == null) return UNMEASURED;
  if (Math.abs(value) < 10_000) return integerFormat.format(value);
  const power = Math.min(4, Math.floor(Math.log10(Math.abs(value) / 0.9995) / 3));
  return threeDigitFormat.format(value / 1000 ** power) + " kMGT"[power];
}

/** @param {MaybeNumber} value */
export function formatSignedNumber(value) {
  return value ? (value < 0 ? "−" : "+") + formatCompactNumber(Math.abs(value)) : formatCompactNumber(value);
}

/** @param {MaybeNumber} share From 0 to 1. */
export function formatPercent(share) {
  if (share === null) return UNMEASURED;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** Never rounds to 0% or 100%. @param {number} probability */
export function formatProbability(probability) {
  if (probability > 0 && probability < 0.01) return "<1%";
  return probability > 0.99 && probability < 1 ? ">99%" : `${Math.round(100 * probability)}%`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  const power = nanoseconds < 1e6 ? 1 : nanoseconds < 1e9 ? 2 : 3;
  return `${formatDecimal(nanoseconds / 1000 ** power)} ${["µs", "ms", "s"][power - 1]}`;
}

/** @param {number} count @param {string} noun */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** `sort.c:40`. @param {string | null} path @param {MaybeNumber} line */
export function formatLocation(path, line) {
  return (path?.slice(path.lastIndexOf("/") + 1) ?? "") + (line ? `:${line}` : "");
}
