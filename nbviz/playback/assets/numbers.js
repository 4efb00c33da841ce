// Numbers as text, and as shares of a length.

import { extent } from "../../charts/assets/ranges.js";

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(3)}%`;
}

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * A number to read: about four digits, and all of a whole one.
 * @param {number | undefined} value
 */
export function number(value, digits = 4) {
  if (value === undefined || Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-3)) return value.toExponential(1);
  if (size >= 1000 || Number.isInteger(value)) return WHOLE.format(value + 0);
  // Trailing zeros stay on a rounded number, so that 2.0004 is not taken for 2.
  const rounded = value.toPrecision(size < 1 ? Math.min(digits, 3) : digits);
  const exact = Math.abs(Number(rounded) - value) < size * 1e-6 || rounded.includes("e");
  return exact ? String(Number(rounded)) : rounded;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The lowest and highest finite value of some arrays.
 * @param {...Values} arrays
 * @returns {[number, number]}
 */
export function bounds(...arrays) {
  return extent(arrays) ?? [0, 0];
}

/**
 * From a value to its share of the way from low to high.
 * @param {number} low
 * @param {number} high
 * @returns {Scale}
 */
export function scale(low, high) {
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}
