// Element builders. A string child always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => void)>} Attributes */

/** Characters that would hide or reorder the text around them. */
const UNPRINTABLE = /(?!\t)[\p{Cc}\p{Bidi_Control}]/gu;

/**
 * Sets `attributes` and appends `children`. An attribute whose value is a function becomes an event listener.
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? child.replace(UNPRINTABLE, "\ufffd") : child);
  }
  return element;
}

/**
 * Creates an HTML element, with the name and signature of the hyperscript convention.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export function createSvg(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Renders `text` over a bar. @param {string} text @param {number} fraction From 0 to 1. */
export function renderBar(text, fraction, kind = "") {
  return h("span", { class: `bar ${kind}`, style: `--length: ${Math.min(1, fraction || 0).toFixed(3)}` }, text);
}

/** @param {(Child | Child[])[]} children */
export function renderNote(...children) {
  return h("p", { class: "note" }, ...children);
}

/** @param {string} loopId */
export function renderId(loopId) {
  return h("b", { class: "id" }, loopId);
}

/** @param {string} title @param {(Child | Child[])[]} children */
export function renderCard(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/** Renders a row of headline values. @param {[name: string, value: string, detail?: string][]} items */
export function renderMetrics(items) {
  const renderItem = (/** @type {(typeof items)[0]} */ [name, value, detail]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value, detail && h("small", {}, ` ${detail}`)));
  return h("dl", { class: "metrics" }, items.map(renderItem));
}

/** @param {[name: string, lines: string | string[]][]} items */
export function renderProperties(items) {
  const renderItem = (/** @type {(typeof items)[0]} */ [name, lines]) => [
    h("dt", {}, name),
    ...[lines].flat().map((line) => h("dd", {}, line)),
  ];
  return h("dl", { class: "properties" }, items.flatMap(renderItem));
}

/** Passes lower-case input to `onSearch`. @param {string} label @param {(text: string) => void} onSearch */
export function renderSearchBox(label, onSearch) {
  const input = h("input", { type: "search", placeholder: `${label}  ( / )`, "aria-label": label });
  input.addEventListener("input", () => onSearch(input.value.trim().toLowerCase()));
  return input;
}
