// The player's elements and icons. Their classes get the prefix "nbviz-".

import { fill } from "../../charts/assets/dom.js";
/** @import {Attributes} from "../../charts/assets/dom.js" */

const SVG = "http://www.w3.org/2000/svg";
/** Traces are drawn in a box of this side, which the browser stretches. */
export const BOX = 1000;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function el(tag, classes = "", attributes = {}, ...children) {
  return fill(document.createElement(tag), classes, attributes, children, "nbviz");
}

/** @param {string} classes @param {...Child} children */
export function div(classes, ...children) {
  return el("div", classes, {}, ...children);
}

/** @param {string} classes @param {...Child} children */
export function span(classes, ...children) {
  return el("span", classes, {}, ...children);
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function shape(tag, classes, attributes, ...children) {
  return fill(document.createElementNS(SVG, tag), classes, attributes, children, "nbviz");
}

/** @param {...Child} paths */
export function drawing(...paths) {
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
export function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": "true" };
  return shape("svg", `icon icon-${name}`, attributes, shape("path", "", { d: ICONS[name] }));
}

/**
 * @param {string} classes
 * @param {string} label
 * @param {() => void} onclick
 * @param {...Child} children
 */
export function button(classes, label, onclick, ...children) {
  const attributes = { type: "button", "aria-label": label, title: label, onclick };
  return el("button", classes, attributes, ...children);
}
