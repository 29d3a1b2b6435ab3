// What a phone goes through: lost responses, no network, sleep and a daemon that restarts.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { browse, link, tetherline, until, workDir } from "./browser.mjs";

await browse("zh-CN", async (page, look) => {
  const context = page.context();
  const box = page.getByRole("textbox", { name: "消息" });
  const answer = (text) => page.locator(".entry.agent", { hasText: text }).waitFor();

  async function say(text) {
    await box.fill(text);
    await page.getByRole("button", { name: "发送" }).tap();
    await until("an empty box", async () => (await box.inputValue()) === "");
  }

  function setHidden(hidden) {
    return page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  }

  await page.goto(new URL("/", link).href);
  await page.getByLabel("配对码").fill(link);
  await page.keyboard.press("Enter");
  await page.getByText("还没有会话").waitFor();
  await look("zh-empty");
  await page.getByRole("link", { name: "新任务" }).first().tap();
  await say("say 一");
  await answer("一");

  // The daemon takes the message, and the phone never learns that it did.
  const loseResponse = (route) => route.fetch().then(() => route.abort());
  await context.route("**/messages", loseResponse, { times: 1 });
  await say("say 二");
  await answer("二");
  await page.locator(".unsent").waitFor({ state: "hidden" });

  // With no network the app still opens, and keeps what was written.
  await page.evaluate(() => navigator.serviceWorker.ready.then(() => {}));
  await page.reload();
  await answer("二");
  await context.setOffline(true);
  await say("say 三");
  await box.fill("草稿");
  await page.getByText("正在重新连接").waitFor();
  await look("zh-offline");
  await page.reload();
  await page.getByText("连不上 tetherline").waitFor();
  await context.setOffline(false);
  await answer("三");
  assert.equal(await box.inputValue(), "草稿");

  // A turn ends, and the daemon restarts, while the phone sleeps.
  await say("hold gate\nsay 四");
  await page.locator(".doing", { hasText: "gate" }).waitFor();
  await setHidden(true);
  tetherline("restart");
  writeFileSync(`${workDir}/gate`, "");
  await setHidden(false);
  await answer("四");
  const shown = await page.locator(".entry.agent .rich").allInnerTexts();
  assert.deepEqual(shown, ["一", "二", "三", "四"]);
  assert.equal(await page.locator(".entry.user").count(), 4);

  const table = "| 文件 | 行 |\\n|---|--:|\\n| `cart.rs` | 12 |";
  const code =
    "```rust\\nfn total(items: &[Item]) -> u64 { items.iter().map(|item| item.price).sum() }\\n```";
  await say(`say ## 总结\\n- 修复了**合计**\\n- 见[文档](https://example.com)\\n\\n${code}\\n${table}`);
  await page.locator(".entry .keyword", { hasText: "fn" }).waitFor();
  await page.getByRole("button", { name: "复制" }).tap();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^fn total.*\}$/);
  await look("zh-markdown");

  const devtools = await context.newCDPSession(page);
  assert.deepEqual((await devtools.send("Page.getAppManifest")).errors, []);
  const updated = new Promise((resolve) => devtools.on("ServiceWorker.workerRegistrationUpdated", resolve));
  await devtools.send("ServiceWorker.enable");
  const [{ registrationId }] = (await updated).registrations;
  const data = JSON.stringify({ title: "已完成", body: "四", session: "s" });
  const titles = async () =>
    (await (await navigator.serviceWorker.ready).getNotifications()).map(({ title }) => title);
  await until("a notification", async () => {
    if ((await page.evaluate(titles)).includes("已完成")) return true;
    await devtools.send("ServiceWorker.deliverPushMessage", {
      origin: new URL(link).origin,
      registrationId,
      data,
    });
    await page.waitForTimeout(500);
  });
});
