// Why one loop changed, and its code before and after.

import { createChangeColumns, formatBeforeAfter, renderChangeBar, renderChangeEvents } from "#diff";
import { h, renderCard, renderId, renderNote } from "#dom";
import { formatCompactNumber, formatCount } from "#format";
import { findMaximum } from "#profile";
import { buildRoute, renderLink } from "#routes";
import { createNumberColumn, renderTable } from "#table";

/** @import {Column} from "#table" */
/** @import {CodeDiff, Changes, ListedInstruction, LoopChange} from "#types" */

/** @param {LoopChange} row */
function renderFactors({ factors }) {
  if (!factors) return renderCard("Why", renderNote("It ran as a loop in only one of the profiles."));
  const { metric, rows } = factors;
  const maximum = findMaximum(rows, (factor) => Math.abs(factor.effect));
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = [
    { name: "Factor", kind: "wide", renderCell: (factor) => factor.name },
    { name: "Before → after", renderCell: (factor) => formatBeforeAfter(factor, String) },
    { name: `Adds ${metric}`, kind: "change", renderCell: (factor) => renderChangeBar(factor.effect, maximum) },
  ];
  return renderCard("Why", renderTable(columns, rows));
}

/** @param {LoopChange} row */
function renderLoopVersions(row) {
  const rows = Object.entries({ Before: row.parts.before, After: row.parts.after }).flatMap(([side, versions]) =>
    versions.map((part, index) => ({ ...part, side: index === 0 && side })),
  );
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = [
    { name: "", kind: "text", renderCell: (part) => part.side },
    { name: "Part", kind: "wide", renderCell: (part) => part.name },
    createNumberColumn("Cycles", (part) => part.cycles, formatCompactNumber),
    createNumberColumn("Instructions", (part) => part.instructions, formatCompactNumber),
    createNumberColumn("Entries", (part) => part.entries, formatCompactNumber),
    createNumberColumn("Iterations", (part) => part.iterations, formatCompactNumber),
  ];
  return renderCard("Parts", renderTable(columns, rows));
}

/** @param {CodeDiff} bodies */
function renderCodeDiff({ role, lines }) {
  /** @param {ListedInstruction | null} instruction @param {string | false} sign */
  function renderSide(instruction, sign) {
    const kind = instruction && sign ? (sign === "+" ? "added" : "removed") : "";
    const countCell = h("span", { class: "number muted" }, instruction && formatCount(instruction.count));
    return h(
      "div",
      { class: `row ${kind}` },
      countCell,
      h("code", {}, instruction && `${sign || " "} ${instruction.text}`),
    );
  }
  const rows = lines.flatMap((line) => [
    renderSide(line.before, !line.alike && "−"),
    renderSide(line.after, !line.alike && "+"),
  ]);
  const headings = ["Before", "After"].map((name) => h("div", { class: "row head" }, h("span", {}, "Count"), name));
  return renderCard(`Code: ${role}`, h("div", { class: "code-diff" }, headings, rows));
}

/** @param {Changes} changes @param {string} key */
export function renderLoopDiffView(changes, key) {
  const row = changes.loops.find((row) => row.key === key);
  if (!row) return renderNote("The diff has no such loop.");
  const currentLoopLink = row.id.after && renderLink(buildRoute("loop", row.id.after), "This loop as it is now");
  return h(
    "div",
    { class: "stack" },
    h(
      "div",
      { class: "heading" },
      h("div", {}, h("h1", {}, renderId(key), row.where), h("p", {}, currentLoopLink, renderChangeEvents(row))),
    ),
    h(
      "section",
      { class: "card" },
      renderTable([{ name: "", kind: "wide", renderCell: () => "Self cost" }, ...createChangeColumns([row])], [row]),
    ),
    h("div", { class: "pair" }, renderFactors(row), renderLoopVersions(row)),
    row.bodies?.map(renderCodeDiff) ??
      renderNote("For its code, run ", h("code", {}, `instrcc diff --asm ${key}`), " on the two profiles."),
  );
}
