// Builds programs and their pages in a temporary directory, and opens those in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import {Page} from "playwright-core" */

const root = resolve(import.meta.dirname, "../../..");
const instrcc =
  process.env.TESTED_INSTRCC ?? resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "release/instrcc");
const scratch = mkdtempDisposableSync(join(tmpdir(), "instrcc-page-"));
export const scratchDirectory = scratch.path;

/** Runs `script` in `scratchDirectory`, with `instrcc` on the `PATH` and the repository in `$ROOT`. @param {string} script */
export function runShell(script) {
  const env = { ...process.env, PATH: `${dirname(resolve(instrcc))}:${process.env.PATH}`, ROOT: root };
  return execFileSync("sh", ["-ec", script], {
    cwd: scratchDirectory,
    env,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
}

export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? runShell("command -v chromium").trim(),
});
after(async () => {
  await browser.close();
  scratch.remove();
});

/**
 * Registers a test that also fails on any console message, uncaught error, dialog or request for another resource.
 * @param {string} name @param {string} relativeUrl A file name and optional route. @param {(page: Page) => Promise<void>} runTest
 */
export function testPage(name, relativeUrl, runTest) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true });
    const url = `${pathToFileURL(scratchDirectory)}/${relativeUrl}`;
    /** @type {string[]} */
    const problems = [];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(String(error.stack)));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => /^(data:|file:.*\.html)/.test(request.url()) || problems.push(request.url()));
    try {
      await page.goto(url);
      await page.getByRole("navigation", { name: "Main" }).waitFor();
      await runTest(page);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

/** Clicks a link, and waits for the view that it leads to. @param {import("playwright-core").Locator} link */
export async function followLink(link) {
  await waitForViewChange(link.page(), () => link.click());
}

/** @param {Page} page @param {() => Promise<unknown>} action */
export async function waitForViewChange(page, action) {
  const before = await page.locator("header nav").elementHandle();
  await action();
  await before?.waitForElementState("hidden");
}

/** Opens every view of every loop and function, and returns their text. @param {Page} page */
export async function visitAllViews(page) {
  return page.evaluate(async () => {
    const routes = new Set(["#loops", "#functions", "#flame", "#overview"]);
    let text = "";
    for (const route of routes) {
      await new Promise((resolve) => {
        addEventListener("hashchange", resolve, { once: true });
        location.hash = route;
      });
      text += `${document.body.textContent?.replace(document.getElementById("data")?.textContent ?? "", "")}\n`;
      if (document.querySelector("main :is(img, script, iframe)")) throw new Error(`text became markup at ${route}`);
      for (const link of document.querySelectorAll("a[href]")) {
        const href = link.getAttribute("href") ?? "";
        if (!/\/code\/\d+$/.test(href)) routes.add(href);
      }
    }
    return text;
  });
}
