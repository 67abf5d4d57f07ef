// A function's source and assembly side by side. Selecting a row highlights the related rows in the other pane.

import { h, renderBar } from "#dom";
import { formatCount, formatLocation, formatPercent, formatPlural, formatProbability } from "#format";
import { createPane } from "#pane";
import { data, findMaximum, getLoopAncestry, getSelfShare, isCodeTimed } from "#profile";
import { buildRoute, renderLink, replaceRoute } from "#routes";
import { getTimeShare } from "#table";

/** @import {Listing} from "#types" */
/** @typedef {{file: number, line: number, ordinals: number[], share: number}} CodeLine */

/** Folding a shorter run of unexecuted instructions saves too little space. */
const MIN_FOLDED_INSTRUCTIONS = 4;
/** Source lines shown before and after each line that has instructions. */
const CONTEXT_LINE_COUNT = 4;
/** @type {Record<string, string>} */
const STATE_MESSAGES = { changed: " has changed since the build", missing: " cannot be read" };

/** @param {Listing} listing @param {number} ordinal */
export function getInstructionShare(listing, ordinal) {
  return getSelfShare({ cycles: listing.cycles[ordinal] ?? 0, instructions: listing.count[ordinal] });
}

/** @param {number} share @param {number} maximum */
export function renderShareCell(share, maximum) {
  return renderBar(share ? formatPercent(share) : "", share / maximum);
}

/** @param {import("#dom").Child[]} children */
function renderDivider(...children) {
  return h("div", { class: "row divider" }, h("span", {}, children));
}

/** The result is indexed by ordinal. @param {Listing} listing */
function mapInstructionsToLines(listing) {
  /** @type {Map<string, CodeLine>} */
  const lines = new Map();
  return listing.file.map((file, ordinal) => {
    if (file === null) return undefined;
    const key = `${file}:${listing.line[ordinal]}`;
    const line = lines.get(key) ?? { file, line: listing.line[ordinal], ordinals: [], share: 0 };
    lines.set(key, line);
    line.ordinals.push(ordinal);
    line.share += getInstructionShare(listing, ordinal);
    return line;
  });
}

/** @param {CodeLine[]} lines @param {(ordinal: number) => boolean} isInLoop */
function renderSourceRows(lines, isInLoop) {
  const [rows, rowsByKey] = [/** @type {HTMLElement[]} */ ([]), /** @type {Map<CodeLine, HTMLElement>} */ (new Map())];
  const maximum = findMaximum(lines, (line) => line.share);
  for (const [index, fileLines] of Map.groupBy(lines, (line) => line.file)) {
    const file = data.files[index];
    const stateMessage = STATE_MESSAGES[file.state] && `${STATE_MESSAGES[file.state]}, so its text is not shown`;
    rows.push(renderDivider(h("b", { title: file.path }, formatLocation(file.path, null)), stateMessage));
    const byNumber = new Map(fileLines.map((line) => [line.line, line]));
    const contextLines = fileLines.flatMap(({ line }) =>
      Array.from({ length: 2 * CONTEXT_LINE_COUNT + 1 }, (_, offset) => line - CONTEXT_LINE_COUNT + offset),
    );
    const numbers = [...new Set(contextLines)]
      .filter((lineNumber) => byNumber.has(lineNumber) || lineNumber in file.text)
      .sort((a, b) => a - b);
    numbers.forEach((number, position) => {
      if (position > 0 && numbers[position - 1] + 1 < number) rows.push(renderDivider("⋯"));
      const line = byNumber.get(number);
      const row = h(
        "div",
        { class: `row ${line?.ordinals.some(isInLoop) ? "in-loop" : ""}`, role: line && "option" },
        renderShareCell(line?.share ?? 0, maximum),
        h("span", { class: "number" }, line && formatCount(number in file.count ? file.count[number] : 0)),
        h("span", { class: "number muted" }, String(number)),
        h("code", {}, file.text[number]),
      );
      rows.push(row);
      if (line) rowsByKey.set(line, row);
    });
  }
  return { rows: rows.length ? rows : [renderDivider("This function has no line information.")], rowsByKey };
}

/** @param {Listing} listing @param {number} ordinal */
function renderInstruction(listing, ordinal) {
  const [, mnemonic, operands] = /^(\S*)(.*)$/s.exec(listing.text[ordinal]) ?? [];
  const [callee, total] = [listing.callee[ordinal], listing.total_cycles[ordinal]];
  const target = listing.callee_name[ordinal] ?? operands.trim();
  const notes = [
    total && `${formatPercent(getTimeShare(total))} with callees`,
    listing.inlined[ordinal] && `in ${listing.inlined[ordinal]}`,
  ];
  return h(
    "code",
    {},
    h("b", {}, mnemonic.padEnd(7)),
    " ",
    callee === undefined ? target : renderLink(buildRoute("function", callee), target),
    notes.map((text) => !!text && h("small", {}, `  ${text}`)),
  );
}

/** @param {Listing} listing @param {(ordinal: number) => boolean} isInLoop @param {boolean} showsUnexecuted */
function renderAssemblyRows(listing, isInLoop, showsUnexecuted) {
  const [rows, rowsByKey] = [/** @type {HTMLElement[]} */ ([]), /** @type {Map<number, HTMLElement>} */ (new Map())];
  const maximum = findMaximum(listing.text.keys(), (ordinal) => getInstructionShare(listing, ordinal));
  for (let ordinal = 0; ordinal < listing.text.length; ordinal++) {
    let end = ordinal;
    while (!showsUnexecuted && listing.count[end] === 0) end++;
    if (end - ordinal >= MIN_FOLDED_INSTRUCTIONS) {
      rows.push(renderDivider(`⋯ ${formatPlural(end - ordinal, "instruction")} never ran`));
      ordinal = end - 1;
      continue;
    }
    const [label, taken] = [listing.label[ordinal], listing.taken[ordinal]];
    const loop = data.loops[listing.in_loop[ordinal] ?? -1];
    const kind = `row ${isInLoop(ordinal) ? "in-loop" : ""} ${listing.count[ordinal] === 0 ? "muted" : ""}`;
    const isNewLoop = loop && listing.in_loop[ordinal] !== listing.in_loop[ordinal - 1];
    // Labels such as `.L3+1` are synthetic, and no branch targets them.
    const name = label && !/[+%]/.test(label) && `${label}: `;
    if (name || isNewLoop) {
      const tag = isNewLoop && renderLink(buildRoute("loop", loop.id), `loop ${loop.id}`);
      rows.push(h("div", { class: `${kind} label` }, h("code", {}, name, tag)));
    }
    const row = h(
      "div",
      { class: kind, role: "option" },
      renderShareCell(getInstructionShare(listing, ordinal), maximum),
      h("span", { class: "number" }, formatCount(listing.count[ordinal])),
      h("span", { class: "number muted" }, taken !== undefined && formatProbability(taken)),
      renderInstruction(listing, ordinal),
    );
    rows.push(row);
    rowsByKey.set(ordinal, row);
  }
  return { rows, rowsByKey };
}

/**
 * @param {import("#detail").DetailTarget} detail
 * @param {string | undefined} selectedOrdinal The instruction to select first. Defaults to the hottest.
 * @returns {HTMLElement}
 */
export function renderCodeView(detail, selectedOrdinal, showsUnexecuted = false) {
  const listing = data.listings[detail.functionRow.index];
  const loopIndices = new Set(
    data.loops.flatMap((loop, row) => (detail.loop && getLoopAncestry(loop).includes(detail.loop) ? row : [])),
  );
  const isInLoop = (/** @type {number} */ ordinal) => loopIndices.has(listing.in_loop[ordinal] ?? -1);
  const linesByOrdinal = mapInstructionsToLines(listing);
  const lines = renderSourceRows([...new Set(linesByOrdinal.filter((line) => line !== undefined))], isInLoop);
  const instructions = renderAssemblyRows(listing, isInLoop, showsUnexecuted);

  /** @param {number[]} ordinals */
  function findHottestInstruction(ordinals) {
    const compareHotness = (/** @type {number} */ a, /** @type {number} */ b) =>
      getInstructionShare(listing, a) - getInstructionShare(listing, b) ||
      (listing.count[a] ?? 0) - (listing.count[b] ?? 0);
    return ordinals.reduce(
      (hottest, ordinal) => (compareHotness(ordinal, hottest) > 0 ? ordinal : hottest),
      ordinals[0],
    );
  }

  /** @param {number} ordinal */
  function selectInstruction(ordinal) {
    const line = linesByOrdinal[ordinal];
    const row = line && lines.rowsByKey.get(line);
    const rows = (line?.ordinals ?? [ordinal]).flatMap((lineOrdinal) => instructions.rowsByKey.get(lineOrdinal) ?? []);
    source.selectRows(row ? [row] : [], row);
    assembly.selectRows(rows, instructions.rowsByKey.get(ordinal));
    selectedOrdinal = String(ordinal);
  }

  /** @template K @param {Map<K, HTMLElement>} rowsByKey @param {(key: K) => number} getOrdinal */
  const createSelectHandler = (rowsByKey, getOrdinal) => (/** @type {HTMLElement} */ selectedRow) => {
    rowsByKey.forEach((row, key) => row === selectedRow && selectInstruction(getOrdinal(key)));
    replaceRoute(`${detail.baseRoute}/code/${selectedOrdinal}`);
  };
  const shareHeading = isCodeTimed ? "Time" : "Share";
  const onSourceSelect = createSelectHandler(lines.rowsByKey, (line) => findHottestInstruction(line.ordinals));
  const source = createPane("Source", [shareHeading, "Count", "Line", "Source"], lines.rows, onSourceSelect);
  const assembly = createPane(
    "Assembly",
    [shareHeading, "Count", "Taken", "Assembly"],
    instructions.rows,
    createSelectHandler(instructions.rowsByKey, Number),
  );
  const view = h("div", { class: "panes" }, source.element, assembly.element);

  if (listing.count.includes(0)) {
    const toggleUnexecutedCode = () => view.replaceWith(renderCodeView(detail, selectedOrdinal, !showsUnexecuted));
    const checkbox = h("input", { type: "checkbox", checked: showsUnexecuted, change: toggleUnexecutedCode });
    assembly.element.querySelector(".head")?.append(h("label", {}, checkbox, " Code that never ran"));
  }
  const candidates = listing.text
    .keys()
    .filter((ordinal) => !detail.loop || data.loops[listing.in_loop[ordinal] ?? -1] === detail.loop)
    .toArray();
  const start =
    selectedOrdinal && Number(selectedOrdinal) in listing.text
      ? Number(selectedOrdinal)
      : (findHottestInstruction(candidates) ?? 0);
  // Scrolling works only after the view is attached to the document.
  queueMicrotask(() => selectInstruction(start));
  return view;
}
