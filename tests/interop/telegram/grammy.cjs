// An ordinary grammY bot. Arguments: the API's address and the token.
const { Bot, InlineKeyboard, InputFile } = require("grammy");

const [apiRoot, token] = process.argv.slice(2);
const bot = new Bot(token, { client: { apiRoot } });

bot.command("ask", (context) =>
  context.reply("<b>1 &lt; 2</b>?", {
    parse_mode: "HTML",
    reply_markup: new InlineKeyboard().text("Yes", "yes").text("No", "no"),
  }),
);

bot.command("fail", async (context) => {
  const calls = [
    context.reply("<br>", { parse_mode: "HTML" }),
    context.reply("x".repeat(4097)),
    context.api.sendMessage(context.match, "limited"),
  ];
  const errors = (await Promise.allSettled(calls)).map((outcome) => outcome.reason);
  await context.reply(`${errors.map((error) => error.error_code).join(" ")} after ${errors[2].parameters.retry_after}`);
});

bot.command("quit", () => bot.stop());

bot.on("callback_query:data", async (context) => {
  await context.answerCallbackQuery("thanks");
  await context.editMessageText(`chosen: ${context.callbackQuery.data}`);
});

bot.on("message::mention", (context) => context.reply(`mention: ${context.entities("mention")[0].text}`));

bot.on("message:file", async (context) => {
  const { file_path } = await context.getFile();
  const download = await fetch(`${apiRoot}/file/bot${token}/${file_path}`);
  const file = new InputFile(Buffer.from(await download.arrayBuffer()), "echo");
  await context.replyWithChatAction("typing");
  if (context.has(":photo")) await context.replyWithPhoto(file);
  else if (context.has(":voice")) await context.replyWithVoice(file);
  else await context.replyWithDocument(file);
});

bot.on("message:text", (context) => context.reply(`you quoted: ${context.message.reply_to_message.text}`));

bot.start();
