// Every view has a route in the URL fragment, such as `#loop/L1.2/graph`, so links and browser history work.

import { h } from "#dom";

/** @param {(string | number)[]} parts */
export function buildRoute(...parts) {
  return `#${parts.join("/")}`;
}

export function getCurrentRoute() {
  return location.hash.slice(1).split("/");
}

/** Updates the URL without rendering the view again. @param {string} route */
export function replaceRoute(route) {
  history.replaceState(null, "", route);
}

/** @param {string} route @param {import("#dom").Child[]} children */
export function renderLink(route, ...children) {
  return h("a", { href: route }, ...children);
}

/** @param {string} label @param {[name: string, route: string, isCurrent: boolean][]} items */
export function renderTabs(label, items) {
  const links = items.map(([name, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, name));
  return h("nav", { class: "tabs", "aria-label": label }, links);
}
