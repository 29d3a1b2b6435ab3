"""Prints what TDLib makes of Telegram HTML. Arguments: libtdjson, and a JSON list of texts."""

import ctypes
import json
import sys

library = ctypes.CDLL(sys.argv[1])
library.td_execute.restype = ctypes.c_char_p


def execute(method, **arguments):
    return json.loads(library.td_execute(json.dumps({"@type": method, **arguments}).encode()))


def kind(entity):
    return entity["type"]["@type"].removeprefix("textEntityType")


def overlap(one, other):
    return one["offset"] < other["offset"] + other["length"] and other["offset"] < one["offset"] + one["length"]


def judge(html):
    parsed = execute("parseTextEntities", text=html, parse_mode={"@type": "textParseModeHTML"})
    if parsed["@type"] == "error":
        return {"error": parsed["message"]}
    text, marked = parsed["text"], parsed["entities"]
    # Telegram scans the text as well, and keeps what it finds outside code and links.
    shields = [entity for entity in marked if kind(entity) in ("Code", "Pre", "PreCode", "TextUrl")]
    scanned = execute("getTextEntities", text=text)["entities"]
    found = marked + [entity for entity in scanned if not any(overlap(entity, shield) for shield in shields)]
    units = text.encode("utf-16-le")

    def span(entity):
        return units[2 * entity["offset"]:2 * (entity["offset"] + entity["length"])].decode("utf-16-le")

    return {
        "text": text,
        "pings": [span(entity) for entity in found if kind(entity) in ("Mention", "MentionName")],
        "links": [entity["type"].get("url") or span(entity) for entity in found if kind(entity) in ("Url", "TextUrl")],
    }


execute("setLogVerbosityLevel", new_verbosity_level=0)
with open(sys.argv[2], encoding="utf-8") as texts:
    json.dump([judge(text) for text in json.load(texts)], sys.stdout)
