// Every screen, as a person would go through them, with the real Claude Code behind the daemon.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { browse, device, link, tetherline, until, workDir } from "./browser.mjs";

const PICTURE = new URL("../../../actors/web/assets/icon-192.png", import.meta.url).pathname;
const read = (name) => readFileSync(`${workDir}/${name}`, "utf8");

await browse("en-US", async (page, look) => {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const follow = (name) => page.getByRole("link", { name, exact: true }).last().click();
  const tab = (name) => page.getByRole("navigation", { name: "Main" }).getByRole("link", { name }).click();
  const answer = (text) => page.locator(".entry.agent", { hasText: text }).waitFor();
  const upload = (files) => page.locator("input[type=file]").setInputFiles(files);
  const screen = (text) => page.locator(".grid", { hasText: text }).waitFor();

  async function say(text) {
    await page.getByRole("textbox", { name: "Message" }).fill(text);
    await (device === "phone" ? button("Send").tap() : page.keyboard.press("Enter"));
  }

  async function type(line) {
    await page.keyboard.type(line);
    await page.keyboard.press("Enter");
  }

  async function pairing() {
    await page.goto(new URL("/", link).href);
    await page.getByLabel("Pairing code").fill("WRONG");
    await button("Pair").click();
    await page.getByRole("alert").getByText(/code/).waitFor();
    await look("pair");
    await page.goto("about:blank");

    await page.goto(link);
    await page.getByRole("link", { name: /Begun on Telegram/ }).click();
    await answer("Begun on Telegram");
    assert(!page.url().includes("pair="), "the code has left the address bar");
    const sizes = await page.evaluate(() =>
      performance.getEntries().map((each) => each.decodedBodySize ?? 0),
    );
    const loaded = sizes.reduce((sum, size) => sum + size);
    assert(loaded < 150_000, `the first load took ${loaded} bytes`);
    console.log(`first load, through pairing to an open chat: ${loaded} bytes`);
    if (device === "phone") await follow("Back");
  }

  async function chatting() {
    await follow("New task");
    await page.getByLabel("Mode").selectOption("default");
    await look("new");
    await say("say **Ready.** <img src=x onerror=alert(1)> [link](javascript:alert(1))");
    await answer("Ready. <img src=x onerror=alert(1)> link");
    assert.equal(await page.locator(".entries img, .entries a").count(), 0);

    await say("run echo approved > proof.txt; ls");
    await page.locator(".request", { hasText: "echo approved > proof.txt; ls" }).waitFor();
    await look("approval");
    assert(!existsSync(`${workDir}/proof.txt`));
    await page.locator(".choices button").first().click();
    await answer("tool said");
    assert.equal(read("proof.txt"), "approved\n");
    await page.locator(".entry.tool summary").click();
    await page.locator(".entry.tool pre", { hasText: "README.md" }).waitFor();
    await look("tool");

    await say(`write ${workDir}/src/tax.rs pub const TAX: u64 = 20;`);
    await page.locator(".request .added", { hasText: "pub const TAX" }).waitFor();
    await look("diff");
    await page.locator(".choices button").nth(1).click();
    await button("Stop").waitFor({ state: "hidden" });
    assert(!existsSync(`${workDir}/src/tax.rs`));

    await say("ask");
    await button("Blue").waitFor();
    await look("question");
    await button("Blue").click();
    await answer("Blue");

    await upload(PICTURE);
    await say("images");
    await answer("images: 1");
    await page.waitForFunction(() => document.querySelector(".attachment img")?.naturalWidth === 192);

    await say("slow 120");
    await page.locator(".live", { hasText: "tick tick" }).waitFor();
    await look("streaming");
    await button("Stop").click();
    await button("Stop").waitFor({ state: "hidden" });

    await page.getByRole("textbox", { name: "Message" }).fill("/");
    await page.getByRole("button", { name: /^\/new/ }).waitFor();
    await look("commands");
    await page.getByRole("button", { name: /^\/new/ }).click();
    await button("Send").click();
    await page.getByRole("heading", { name: "New task" }).waitFor();
  }

  async function files() {
    await follow("Files");
    await follow("src");
    await upload({
      name: "cart.rs",
      mimeType: "text/plain",
      buffer: Buffer.from(read("src/cart.rs").replace("price", "price * item.count")),
    });
    await page.getByText("Uploaded cart.rs").waitFor();
    assert.match(read("src/cart.rs"), /item\.count/);
    await follow("Top");
    await page.getByRole("link", { name: /README/ }).waitFor();
    await look("files");

    await page.getByRole("searchbox").fill("total");
    await page.getByText("2 files").waitFor();
    await look("search");
    await page.getByRole("link", { name: /pub fn total/ }).click();
    await page.locator(".sought .keyword", { hasText: "fn" }).waitFor();
    await look("file");
    const [download] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
    assert.equal(readFileSync(await download.path(), "utf8"), read("src/cart.rs"));

    await follow("Back");
    await follow("Changes");
    await page.locator(".added", { hasText: "item.count" }).waitFor();
    await page.locator(".added", { hasText: "approved" }).waitFor();
    await look("changes");
  }

  async function terminal() {
    await tab("Terminal");
    await screen("work $");
    await type("kept=yes; vim -u NONE -N notes.txt");
    await screen('"notes.txt"');
    await page.keyboard.type("ihello ");
    await page.keyboard.insertText("世界");
    await button("Esc").click();
    await screen("hello 世界");
    await page.reload();
    await screen("hello 世界");
    await type(":wq");
    await until(
      "vim to write",
      () => existsSync(`${workDir}/notes.txt`) && read("notes.txt") === "hello 世界\n",
    );
    await screen("work $");

    await type("top -p $$");
    await screen("load average");
    await look("terminal");
    await button("Ctrl").click();
    await page.keyboard.type("c");
    await screen(/work \$ +$/);
    const size = page.viewportSize();
    const rows = () => page.locator(".grid > div").count();
    const before = await rows();
    await page.setViewportSize({ ...size, height: size.height - 100 });
    await until("fewer rows", async () => (await rows()) < before);
    await type("echo $kept-$(tput lines)");
    await screen(`yes-${await rows()}`);
    await page.setViewportSize(size);
    await type("exit");
    await button("New shell").click();
    await screen(/^work \$ +$/);
  }

  async function housekeeping() {
    await tab("Chats");
    await page.getByRole("link", { name: /Begun on Telegram/ }).waitFor();
    await look("sessions");
    await tab("Status");
    await page.getByRole("img", { name: /^Turns; / }).waitFor();
    await page.getByText(/^telegram:/).waitFor();
    await look("status");
    await tab("Settings");
    await button("Pair another device").click();
    await page.getByRole("img", { name: /#pair=/ }).waitFor();
    await look("settings");

    tetherline("devices", "revoke", JSON.parse(tetherline("devices", "--json"))[0].id);
    await page.getByLabel("Pairing code").waitFor();
    assert.deepEqual(await page.evaluate(() => Object.keys(localStorage)), []);
  }

  for (const part of [pairing, chatting, files, terminal, housekeeping]) await part();
});
