// Chromium as a phone or a desktop, and the checks that every screen must pass.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { setTimeout as delay } from "node:timers/promises";

const require = createRequire(import.meta.url);
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const DEVICES = {
  phone: { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true },
  desktop: { viewport: { width: 1200, height: 760 } },
};
const PATIENCE = 45_000;
const screenshots = process.env.TETHERLINE_SCREENSHOTS;

export const [device, link, workDir] = process.argv.slice(2);

export function tetherline(...words) {
  return execFileSync(process.env.TETHERLINE, words, {
    env: { HOME: process.env.DAEMON_HOME },
    encoding: "utf8",
  });
}

export async function until(what, test) {
  for (const deadline = Date.now() + PATIENCE; !(await test());) {
    assert(Date.now() < deadline, `gave up waiting for ${what}`);
    await delay(50);
  }
}

/** Runs `story` in a fresh browser. Any script error or breach of the policy fails it. */
export async function browse(locale, story) {
  // The test's certificate is signed by itself, which a service worker would refuse.
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-background-networking", "--disable-gpu", "--ignore-certificate-errors"],
  });
  const context = await browser.newContext({
    ...DEVICES[device],
    locale,
    deviceScaleFactor: screenshots ? 1.5 : 1,
    ignoreHTTPSErrors: true,
    permissions: ["notifications", "clipboard-read", "clipboard-write"],
  });
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on(
    "console",
    (message) => /Security Policy|Trusted/.test(message.text()) && errors.push(message.text()),
  );
  page.on("dialog", (dialog) => dialog.accept());

  /** Checks the screen in both themes. */
  async function look(name) {
    if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      if (screenshots) await page.screenshot({ path: `${screenshots}/${device}-${colorScheme}-${name}.png` });
      // Programs in the terminal choose their own colours.
      const { violations } = await page.evaluate(() =>
        window.axe.run({ exclude: ".grid" }, { preload: false }),
      );
      errors.push(...violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} at ${nodes[0].html}`));
    }
    const wide = await page.$$eval("html, .scroll", (all) =>
      all.some((each) => each.scrollWidth > each.clientWidth),
    );
    if (wide) errors.push(`${name} scrolls sideways`);
  }

  try {
    const stuck = delay(8 * PATIENCE, "the story is stuck", { ref: false }).then(assert.fail);
    await Promise.race([story(page, look), stuck]);
    assert.deepEqual(errors, []);
  } catch (error) {
    if (screenshots) await page.screenshot({ path: `${screenshots}/${device}-failure.png` });
    console.error(errors, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
