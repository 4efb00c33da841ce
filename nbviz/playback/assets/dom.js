// Elements, icons and numbers. page.py joins these files into one scope, in its own order.
// Text goes into the page as text nodes only, so that a user's words can never be markup.

const SVG = "http://www.w3.org/2000/svg";
/** Charts are drawn in a box of this side, which the browser stretches. */
const BOX = 1000;

/**
 * @template {Element} E
 * @param {E} node
 * @param {string} classes
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(node, classes, attributes, children) {
  const names = classes.split(" ").filter(Boolean);
  node.classList.add(...names.map((name) => `nbviz-${name}`));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, String(value));
  }
  node.append(...children.filter((child) => child !== false).filter(Boolean));
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Attributes} attributes
 * @param {...Child} children
 */
function el(tag, classes = "", attributes = {}, ...children) {
  return fill(document.createElement(tag), classes, attributes, children);
}

/** @param {string} classes @param {...Child} children */
function div(classes, ...children) {
  return el("div", classes, {}, ...children);
}

/** @param {string} classes @param {...Child} children */
function span(classes, ...children) {
  return el("span", classes, {}, ...children);
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {Attributes} attributes
 * @param {...Child} children
 */
function shape(tag, classes, attributes, ...children) {
  return fill(document.createElementNS(SVG, tag), classes, attributes, children);
}

/** @param {...Child} paths */
function drawing(...paths) {
  const attributes = { viewBox: `0 0 ${BOX} ${BOX}`, preserveAspectRatio: "none" };
  return shape("svg", "drawing", { ...attributes, "aria-hidden": "true" }, ...paths);
}

const ICONS = {
  play: "M8.5 5.8v12.4L18.5 12z",
  pause: "M7.5 6h2v12h-2zM14.5 6h2v12h-2z",
  back: "M17 7.5v9L10.5 12zM7 7v10",
  forward: "M7 7.5v9l6.5-4.5zM17 7v10",
  loop: "M5 11.5V11a4 4 0 0 1 4-4h10l-3-3m3 3-3 3M19 12.5v.5a4 4 0 0 1-4 4H5l3 3m-3-3 3-3",
  pin: "M9 4h6l-.6 6 3.1 4h-11l3.1-4zM12 14v6",
  keys: "M4 7h16v10H4zM8 10.5h.01M12 10.5h.01M16 10.5h.01M9 14h6",
};

/** @param {keyof typeof ICONS} name */
function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": "true" };
  return shape("svg", `icon icon-${name}`, attributes, shape("path", "", { d: ICONS[name] }));
}

/**
 * @param {string} classes
 * @param {string} label
 * @param {() => void} onclick
 * @param {...Child} children
 */
function button(classes, label, onclick, ...children) {
  const attributes = { type: "button", "aria-label": label, title: label, onclick };
  return el("button", classes, attributes, ...children);
}

/** @param {Node} node @param {string} text */
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number} share */
function percent(share) {
  return `${(100 * share).toFixed(3)}%`;
}

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * A number to read: about four digits, and all of a whole one.
 * @param {number | undefined} value
 */
function number(value, digits = 4) {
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

/**
 * A tick: 20k, 1.5M.
 * @param {number} value
 */
function short(value) {
  /** @type {[number, string][]} */
  const units = [[1e9, "G"], [1e6, "M"], [1e3, "k"]];
  const [size, suffix] = units.find(([least]) => Math.abs(value) >= least) ?? [1, ""];
  return number(value / size) + suffix;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The lowest and highest finite value of some arrays.
 * @param {...Values} arrays
 * @returns {[number, number]}
 */
function extent(...arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) {
      if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return low <= high ? [low, high] : [0, 0];
}

/**
 * From a value to its share of the way from low to high.
 * @param {number} low
 * @param {number} high
 * @returns {Scale}
 */
function scale(low, high) {
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}

/**
 * Round values from low to high: about as many as asked for.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  if (!(rough > Math.abs(high) * 1e-12) || !Number.isFinite(rough)) return [low];
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * [1, 2, 2.5, 5, 10].find((factor) => factor * unit >= rough * 0.999);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, i) => (first + i) * gap);
}

/**
 * Where a pointer is across an element, from 0 to 1.
 * @param {MouseEvent} event
 * @param {Element} node
 */
function across(event, node) {
  const box = node.getBoundingClientRect();
  return clamp((event.clientX - box.left) / box.width, 0, 1);
}
