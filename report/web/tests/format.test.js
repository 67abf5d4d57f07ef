// The page formats values that it computes itself. The tests of `text/numbers.rs` check the same cases.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { formatCompactNumber, formatCount, formatDecimal, formatDuration, formatProbability } from "#format";

test("formats numbers as the text reports do", () => {
  const cases = JSON.parse(readFileSync(new URL("number_formats.json", import.meta.url), "utf8"));
  const formatters = {
    count: formatCount,
    compact: formatCompactNumber,
    decimal: formatDecimal,
    duration: formatDuration,
    probability: formatProbability,
  };
  for (const [name, formatValue] of Object.entries(formatters)) {
    for (const [value, expected] of cases[name]) assert.equal(formatValue(value), expected, name);
  }
});
