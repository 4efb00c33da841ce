// Elements. Text goes into the page as text nodes only, so a user's words can never be markup.

/** @typedef {Record<string, string | number | ((event: any) => void)>} Attributes */

/** Ink, greys and pale tints follow the theme; the blue is lighter, for dark pages. */
const THEMED = new Map([
  ["#000000", "currentColor"],
  ["#222222", "currentColor"],
  ["#5F6368", "var(--muted)"],
  ["#B8BCC2", "var(--rule)"],
  ["#DDE0E4", "color-mix(in srgb, currentColor 15%, transparent)"],
  ["#DCEBF5", "#1580c426"],
  ["#FBF3E6", "#e69f0026"],
  ["#0072B2", "#1580c4"],
]);

/** @param {string} color */
export function themed(color) {
  return THEMED.get(color) ?? color;
}

/**
 * @template {Element} E
 * @param {E} node @param {string} classes @param {Attributes} attributes
 * @param {(Node | string)[]} children @param {string} prefix Of each class.
 */
export function fill(node, classes, attributes, children, prefix = "nbc") {
  for (const name of classes.split(" ")) if (name) node.classList.add(`${prefix}-${name}`);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, String(value));
  }
  // Or JupyterLab would take its keys as shortcuts. The attribute on a parent is not enough.
  if (node.matches("select, input")) node.setAttribute("data-lm-suppress-shortcuts", "true");
  node.append(...children.filter(Boolean));
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function html(tag, classes = "", attributes = {}, ...children) {
  return fill(document.createElement(tag), classes, attributes, children);
}

/**
 * @param {string} tag @param {string} classes @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, classes = "", attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(node, classes, attributes, children);
}

/** A terminal's colours, mixed with the page's own so that they can be read in either theme. */
/** @param {import("./types.js").StyledText} text */
export function styledSpans(text) {
  return text.map(([words, color, background]) => {
    const node = html("span", "", {}, words);
    const mixed = color && !background ? `color-mix(in srgb, ${color} 72%, currentColor)` : color;
    Object.assign(node.style, { color: mixed ?? "", background: background ?? "" });
    return node;
  });
}

/** Changes the text only if it differs, so that a selection in it survives updates. */
/** @param {Element} node @param {string} text */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Replaces the children only if they differ, since a moved element loses the pointer. */
/** @param {Element} node @param {Element[]} children */
export function arrange(node, children) {
  const same = children.every((child, index) => node.children[index] === child);
  if (!same || node.children.length !== children.length) node.replaceChildren(...children);
}
