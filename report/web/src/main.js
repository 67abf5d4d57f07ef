// Entry point: the navigation bar, the router and the global keyboard shortcuts.

import { renderLoopDiffView } from "#loop_diff";
import { renderDiffView } from "#diff";
import { h } from "#dom";
import { renderFlameView } from "#flame";
import { renderFunctionsView } from "#functions";
import { renderLoopsView } from "#loops";
import { renderOverview } from "#overview";
import { data } from "#profile";
import { buildRoute, getCurrentRoute, renderTabs } from "#routes";
import { renderFunctionView, renderLoopView } from "#detail";

/** @type {Record<string, {name?: string, parentKey?: string, render: (route: string[]) => Element}>} */
const VIEWS = {
  overview: { name: "Overview", render: renderOverview },
  loops: { name: "Loops", render: renderLoopsView },
  functions: { name: "Functions", render: renderFunctionsView },
  flame: { name: "Flame graph", render: renderFlameView },
  loop: { parentKey: "loops", render: renderLoopView },
  function: { parentKey: "functions", render: renderFunctionView },
};
const { changes } = data;
if (changes) {
  VIEWS.changes = {
    name: "Changes",
    render: ([key]) => (key ? renderLoopDiffView(changes, key) : renderDiffView(changes)),
  };
}
const TOP_LEVEL_VIEWS = Object.entries(VIEWS).flatMap(([key, { name }]) => (name ? [{ key, name }] : []));
const [header, main] = [document.getElementsByTagName("header")[0], document.getElementsByTagName("main")[0]];

/** Preserves a table's query, sort order and collapsed rows while another view is shown. */
const viewCache = new Map();

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function showCurrentView() {
  const [requestedKey, ...route] = getCurrentRoute();
  const key = Object.hasOwn(VIEWS, requestedKey) ? requestedKey : changes ? "changes" : "overview";
  const activeTabKey = VIEWS[key].parentKey ?? key;
  header.replaceChildren(
    h("span", { class: "brand" }, "instrcc ", h("b", {}, data.program)),
    renderTabs(
      "Main",
      TOP_LEVEL_VIEWS.map(({ key, name }) => [name, buildRoute(key), key === activeTabKey]),
    ),
    h("button", { click: toggleTheme }, "Light/dark"),
  );
  const view = (route.length === 0 && viewCache.get(key)) || VIEWS[key].render(route);
  if (route.length === 0 && key !== "flame") viewCache.set(key, view);
  main.replaceChildren(view);
  main.scrollTo(0, 0);
  main.focus();
  document.title = `${view.querySelector("h1")?.lastChild?.textContent ?? VIEWS[activeTabKey].name} · ${data.program} · instrcc`;
}

addEventListener("hashchange", showCurrentView);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const searchInput = event.target instanceof HTMLInputElement && event.target.type === "search" ? event.target : null;
  const rowFocusKeys = searchInput ? ["ArrowDown", "Enter"] : event.target === main ? ["ArrowDown"] : [];
  const firstRow =
    rowFocusKeys.includes(event.key) && main.querySelector("tbody a, .flame-graph button, [role=listbox]");
  if (firstRow instanceof HTMLElement) {
    event.preventDefault();
    firstRow.focus();
  }
  // The first Escape clears the search input, and the second moves the focus out of it.
  if (event.key === "Escape" && searchInput?.value === "") main.focus();
  if (searchInput) return;
  const [search, view] = [main.querySelector("input[type=search]"), TOP_LEVEL_VIEWS[Number(event.key) - 1]];
  if (view) location.hash = buildRoute(view.key);
  if (event.key === "/" && search instanceof HTMLElement) {
    event.preventDefault();
    search.focus();
  }
});
showCurrentView();
