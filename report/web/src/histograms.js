// How trips and time vary among the entries of a loop.

import { h, renderCard, renderNote } from "#dom";
import { formatCount } from "#format";
import { createShareColumn, renderTable } from "#table";

/** @import {Bin, Loop} from "#types" */

/** Shorter entries are distorted: the clock has limited resolution, and reading it serializes adjacent entries. */
const MIN_ACCURATE_CYCLES = 300;

/** @param {string} unit @param {Bin[]} bins */
function renderHistogram(unit, bins) {
  const entryCount = bins.reduce((sum, [entries]) => sum + entries, 0);
  /** @type {import("#table").Column<Bin>[]} */
  const columns = [
    {
      name: unit,
      renderCell: ([, , minimum, maximum]) =>
        minimum === maximum ? formatCount(maximum) : `${formatCount(minimum)} to ${formatCount(maximum)}`,
    },
    { ...createShareColumn("Share of the entries", bins, ([entries]) => entries / entryCount), kind: "wide" },
  ];
  return renderTable(columns, bins);
}

/** @param {Loop} loop */
export function renderHistogramsView({ trips_histogram: trips, cycles_histogram: cycles, observed_entries, entries }) {
  if (!cycles)
    return renderNote("No entry was observed. That takes --time=auto, and a loop that ends and does not recurse.");
  const hasShortEntries = cycles.some(([, , minimum]) => minimum < MIN_ACCURATE_CYCLES);
  return h(
    "div",
    {},
    h(
      "div",
      { class: "pair" },
      renderCard(
        "Trips of an entry",
        trips ? renderHistogram("Trips", trips) : renderNote("The trips of single entries are not known."),
      ),
      renderCard("Cycles of an entry", renderHistogram("Cycles", cycles)),
    ),
    renderNote(
      `Entries observed: ${formatCount(observed_entries)} of ${formatCount(entries)}.`,
      hasShortEntries && ` Times under ${MIN_ACCURATE_CYCLES} cycles are rough.`,
    ),
  );
}
