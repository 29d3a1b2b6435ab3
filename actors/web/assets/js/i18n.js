import { recall } from "./preferences.js";

const wanted = [recall("language", ""), ...navigator.languages].find((tag) => /^(en|zh)\b/.test(tag));

export const language = wanted?.startsWith("zh") ? "zh-CN" : "en";

/** The sentences in the person's language. The other language is never loaded. */
export const { t } = await (language === "en" ? import("./strings/en.js") : import("./strings/zh.js"));
