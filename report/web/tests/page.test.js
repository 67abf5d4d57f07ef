// `instrcc view`, tested through the browser. Expected values come from the programs' sources and `instrcc report`.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { waitForViewChange, scratchDirectory, followLink, testPage, runShell, visitAllViews } from "./browser.js";

/** @import {Page} from "playwright-core" */

const MARKUP = `</script><img src=x onerror=alert(1)><!-- &amp; "'`;
const MARKUP_FILE_NAME = `<img src=x onerror=alert(2)> ü.c`;
writeFileSync(
  join(scratchDirectory, MARKUP_FILE_NAME),
  `\ufeffvolatile long sink;\r
int main(void) {\r
    for (long i = 0; i < 1000; i++) // ${MARKUP}\r
        sink = i; // \u202e\r
}\r\n`,
);
runShell(`
  build() { name=$1; shift; instrcc "$@" -o $name; INSTRCC_OUT=$name.out ./$name; instrcc view $name.out -o $name.html; }
  build matmul gcc -O2 $ROOT/examples/matmul.c
  build odd gcc -O2 ./*ü.c
  cp $ROOT/tests/programs/sorting.cpp .
  build sorting g++ -O2 -I$ROOT/tests/cases/support sorting.cpp
  echo '// more' >>sorting.cpp; instrcc view sorting.out -o edited.html --mca /nowhere
  echo 'int main(void) { return 0; }' >empty.c; build empty --time=off gcc empty.c
  echo 'volatile long n; int main(void) { for (int i = 0; i < TRIPS; i++) n++; }' >trips.c
  build short --time=off gcc -O2 -DTRIPS=1000 trips.c
  build long --time=labels gcc -O2 -DTRIPS=3000 trips.c
  instrcc view long.out --against short.out -o changes.html
  instrcc view short.out --against short.out -o same.html
  printf '%s\\n' '#include <string.h>' 'volatile long n; char text[1 << 20]; char *volatile at = text; int main(void) {' \\
    'for (int i = 0; i < 30000000; i++) n = i;' 'for (int i = 0; i < 20000; i++) memset(at, i, sizeof text); }' >library.c
  build library gcc -O2 library.c
  instrcc view library.out --against matmul.out -o library_changes.html
  build callers gcc -O2 -I$ROOT/tests/cases/support $ROOT/tests/programs/hot_callers.c
`);
/** @type {{loops: import("#types").Loop[], profiled_cycles: number}} */
const report = JSON.parse(runShell("instrcc report matmul.out --format json"));
const innerLoop = report.loops.find((loop) => loop.id === "L1.1.1") ?? assert.fail("no inner loop");
const formatThousands = (/** @type {number | null} */ value) =>
  value?.toLocaleString("en-US") ?? assert.fail("expected a number, got null");
const formatShare = (/** @type {number | null} */ cycles) =>
  `${((100 * Number(cycles)) / report.profiled_cycles).toFixed(1)}%`;

/** @param {Page} page @param {string} selector @param {string[]} expectedTexts */
async function assertShows(page, selector, ...expectedTexts) {
  const text = (await page.locator(selector).allTextContents()).join("\n");
  expectedTexts.forEach((expected) =>
    assert.ok(text.includes(expected), `expected ${expected} in ${selector}, got: ${text}`),
  );
}

const getLoopIds = (/** @type {Page} */ page) => page.locator("tbody .id").allTextContents();

testPage("one click leads to the hot loop, and Back returns to the overview", "matmul.html", async (page) => {
  await followLink(page.getByRole("link", { name: "Hottest loop" }));
  await assertShows(page, "h1", "L1.1.1", "matmul.c:12");
  await assertShows(
    page,
    ".metrics",
    formatThousands(innerLoop.iterations),
    formatThousands(innerLoop.entries),
    formatShare(innerLoop.cycles),
  );
  assert.match(page.url(), /#loop\/L1\.1\.1$/);
  await waitForViewChange(page, () => page.goBack());
  await assertShows(page, "h2", "Hot loops");
});

testPage("a loop that spends its time in a library is the hottest", "library.html", async (page) => {
  await assertShows(page, ".hottest-loop", "library.c:4", "in libraries");
  await assertShows(page, "th", "With libraries");
});

testPage("a loop whose time is in its callees has a graph and a pipeline", "callers.html", async (page) => {
  /** @type {{loops: {id: string, function: string}[]}} */
  const { loops } = JSON.parse(runShell("instrcc report callers.out --format json"));
  for (const name of ["calls_library", "calls_loop"]) {
    const { id } = loops.find((loop) => loop.function === name) ?? assert.fail(`no loop in ${name}`);
    await waitForViewChange(page, () => page.evaluate((id) => (location.hash = `loop/${id}/graph`), id));
    await assertShows(page, ".loop-outline", id);
    await followLink(page.getByRole("link", { name: "Pipeline" }));
    await assertShows(page, "h2", "Hot path");
  }
});

testPage("a diff without changes says so, and fits a narrow viewport", "same.html", async (page) => {
  await assertShows(page, ".scrollable", "None changed.");
  await page.setViewportSize({ width: 400, height: 800 });
  assert.ok(Number((await page.locator("header").boundingBox())?.height) < 80);
});

testPage("keys lead into a table, past library rows, and out of the search", "sorting.html#functions", async (page) => {
  const links = await page.locator("tbody a").allTextContents();
  for (const link of links) {
    await page.keyboard.press("ArrowDown");
    assert.equal(await page.locator(":focus").textContent(), link);
  }
  await page.keyboard.type("/main");
  await page.keyboard.press("Enter");
  await assertShows(page, "a:focus", "main");
  for (const key of ["/", "Escape", "Escape"]) await page.keyboard.press(key);
  await waitForViewChange(page, () => page.keyboard.press("1"));
  await assertShows(page, "h2", "Hot loops");
});

testPage("the loop tree sorts, folds and searches", "matmul.html#loops", async (page) => {
  const allIds = report.loops.map((loop) => loop.id);
  assert.deepEqual(await getLoopIds(page), allIds);
  await page.getByRole("button", { name: "Loops in L1", exact: true }).click();
  assert.deepEqual(
    await getLoopIds(page),
    allIds.filter((id) => !id.startsWith("L1.")),
  );
  await page.getByRole("searchbox").fill("MULTIPLY");
  assert.deepEqual(await getLoopIds(page), ["L1", "L1.1", "L1.1.1"]);
  await page.getByRole("searchbox").fill("");
  await page.getByLabel("Flat list").check();
  for (const direction of [-1, 1]) {
    await page.getByRole("button", { name: "Iterations" }).click();
    const sorted = report.loops.toSorted((a, b) => direction * (Number(a.iterations) - Number(b.iterations)));
    assert.deepEqual(
      await getLoopIds(page),
      sorted.map((loop) => loop.id),
    );
  }
});

testPage(
  "source and assembly highlight each other, and the URL keeps the selection",
  "matmul.html#loop/L1.1.1",
  async (page) => {
    const [source, assembly] = ["Source", "Assembly"].map((name) => page.getByRole("listbox", { name }));
    await source.getByRole("option").filter({ hasText: "printf" }).click();
    await assertShows(page, ".assembly [aria-selected]", "call", "printf");
    await assembly
      .getByRole("option")
      .filter({ hasText: formatThousands(innerLoop.iterations) })
      .filter({ hasText: "mulpd" })
      .click();
    await assertShows(page, ".source [aria-selected]", "+=", formatThousands(innerLoop.iterations));
    const selectedText = await page.locator("#cursor-Assembly").textContent();
    await page.reload();
    assert.equal(await page.locator("#cursor-Assembly").textContent(), selectedText);
  },
);

testPage("the flame graph has loops, zooms, and leads to the code", "matmul.html#flame", async (page) => {
  const frame = page.locator(".flame-graph .loop", { hasText: "L1.1.1" });
  const [frameBox, graphBox] = await Promise.all(
    [frame, page.locator(".flame-graph")].map((locator) => locator.boundingBox()),
  );
  const folded = runShell("instrcc export matmul.out --format folded").trim().split("\n");
  const sumWeights = (/** @type {string[]} */ lines) =>
    lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  const expected = sumWeights(folded.filter((line) => line.includes(";L1.1.1 "))) / sumWeights(folded);
  assert.ok(frameBox && graphBox && Math.abs(frameBox.width / graphBox.width - expected) < 0.001);
  await page.getByRole("searchbox").fill("L1.1.1");
  await assertShows(page, ".flame-graph .dim", "main");
  await frame.click();
  assert.equal((await frame.boundingBox())?.width, graphBox.width);
  await followLink(frame);
  await assertShows(page, "h1", "L1.1.1");
});

testPage("the flow graph has weighted edges and nested loops", "matmul.html#loop/L1.1.1/graph", async (page) => {
  await assertShows(
    page,
    ".edge.hot",
    `taken ${formatThousands(Number(innerLoop.iterations) - Number(innerLoop.entries))} times`,
  );
  const locateLoopOutline = (/** @type {string} */ id) =>
    page.locator(".loop-outline", { has: page.getByText(id, { exact: true }) });
  const node = page.locator(".node", { hasText: `reached ${formatThousands(innerLoop.iterations)} times` });
  const boxes = await Promise.all(
    [locateLoopOutline("L1"), locateLoopOutline("L1.1"), locateLoopOutline("L1.1.1"), node].map((locator) =>
      locator.boundingBox(),
    ),
  );
  boxes.reduce((outer, box) => {
    assert.ok(outer && box && outer.x <= box.x && box.x + box.width <= outer.x + outer.width);
    assert.ok(outer.y <= box.y && box.y + box.height <= outer.y + outer.height);
    return box;
  });
  await page.getByRole("button", { name: "Fit" }).click();
  await followLink(node);
  await assertShows(page, "#cursor-Assembly", formatThousands(innerLoop.iterations));
});

testPage("trips and the pipeline are those of the reports", "matmul.html#loop/L1.1.1", async (page) => {
  await followLink(page.getByRole("link", { name: "Trips" }));
  await assertShows(page, ".card:has-text('Trips of an entry') tbody", formatThousands(innerLoop.trips), "100.0%");
  await followLink(page.getByRole("link", { name: "Pipeline" }));
  const { pipeline } = JSON.parse(runShell("instrcc annotate matmul.out L1.1.1 --format json"));
  await assertShows(page, "tr:has-text('Predicted')", pipeline.predicted.toFixed(2));
  await assertShows(page, "h2", `Hot path: ${pipeline.path.length} instructions`);
});

testPage("navigation works with the keyboard alone", "matmul.html", async (page) => {
  const pressKeys = async (/** @type {string[]} */ ...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await waitForViewChange(page, () => pressKeys("4"));
  await page.locator(".flame-graph [tabindex='0']").focus();
  await pressKeys("ArrowDown", "ArrowDown");
  await assertShows(page, ".status", "L1 matmul.c");
  await waitForViewChange(page, () => pressKeys("2"));
  await pressKeys("/", "m", "u", "l", "t");
  assert.equal((await getLoopIds(page)).length, 3);
  while (!(await page.locator("tbody a:focus").count())) await pressKeys("Tab");
  await waitForViewChange(page, () => pressKeys("ArrowDown", "ArrowDown", "Enter"));
  await assertShows(page, "h1", "L1.1.1");
  while (!(await page.locator(".assembly .rows:focus").count())) await pressKeys("Tab");
  const before = await page.locator("#cursor-Assembly").textContent();
  await pressKeys("ArrowUp");
  assert.notEqual(await page.locator("#cursor-Assembly").textContent(), before);
});

testPage("the theme follows the system, and the button", "matmul.html", async (page) => {
  const isDark = () => page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128);
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await page.getByRole("button", { name: "Light/dark" }).click();
  assert.equal(await isDark(), false);
});

testPage("a diff says which loop changed, and why", "changes.html", async (page) => {
  await assertShows(page, ".properties", "--time=off", "--time=labels");
  await assertShows(page, "tr:has(.id)", "trips.c:1", "+10.0k");
  await followLink(page.getByRole("link", { name: "trips.c:1" }));
  await assertShows(page, "tr:has-text('Trips')", "1,000 → 3,000", "+10.0k");
  await assertShows(page, ".code-diff", "1,000", "3,000");
  await followLink(page.getByRole("link", { name: "This loop as it is now" }));
  await assertShows(page, ".metrics", "3,000");
});

testPage("a diff has rows for library functions and the kernel", "library_changes.html", async (page) => {
  await assertShows(page, "tr:has-text('memset')", "→ 20.0k");
  await assertShows(page, "table", "Of that, in the kernel");
});

testPage("markup in names and source is not parsed", "odd.html", async (page) => {
  const text = await visitAllViews(page);
  assert.ok(text.includes(MARKUP) && text.includes(`${MARKUP_FILE_NAME}:3`) && !/[\u202e\ufeff\r]/.test(text), text);
});

testPage("an edited source and a missing llvm-mca are named", "edited.html", async (page) => {
  const text = await visitAllViews(page);
  assert.ok(text.includes("sorting.cpp has changed since the build") && text.includes("cannot run /nowhere"));
  assert.ok(!text.includes("#include"));
});

testPage("an unknown route shows a message or the overview", "matmul.html#loop/L99/%E0", async (page) => {
  await assertShows(page, "main", "no such loop");
  await waitForViewChange(page, () => page.evaluate(() => (location.hash = "constructor")));
  await assertShows(page, "h2", "Hot loops");
});

for (const file of ["matmul.html", "sorting.html", "empty.html", "changes.html"]) {
  testPage(`every view of ${file} opens`, file, async (page) => {
    const text = await visitAllViews(page);
    assert.ok(text.includes("Assembly"));
    assert.doesNotMatch(text, /.{0,60}(NaN|undefined|Infinity|∞|\[object|no such).{0,60}/);
  });
}
