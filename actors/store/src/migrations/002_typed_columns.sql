-- Format 2. A format-1 row may hold invalid JSON, so every extraction is guarded by `json_valid`.

-- Rows that did not decode. `content` is a JSON object of the row's columns.
CREATE TABLE quarantine (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    source_table TEXT NOT NULL,
    row_key TEXT NOT NULL,
    -- The chat that the row belonged to, if it is known.
    chat INTEGER,
    reason TEXT NOT NULL,
    content TEXT NOT NULL,
    notified INTEGER NOT NULL DEFAULT 0
);

-- The chat key becomes columns. `thread_id` and `user_id` are NULL where the key has none.
CREATE TABLE chats_v2 (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    thread_id TEXT,
    user_id TEXT,
    is_group INTEGER NOT NULL,
    label TEXT NOT NULL,
    address TEXT NOT NULL,
    -- The last user who wrote, and that user's id.
    person TEXT,
    person_id TEXT,
    current TEXT,
    state TEXT NOT NULL DEFAULT '{}'
);
CREATE UNIQUE INDEX chats_by_key ON chats_v2 (bot, chat_id, coalesce(thread_id, 0), coalesce(user_id, 0));
CREATE INDEX private_chats_by_person ON chats_v2 (person_id COLLATE NOCASE) WHERE NOT is_group;
INSERT OR IGNORE INTO chats_v2
    SELECT id, key ->> 'bot', key ->> 'chat', key ->> 'thread', key ->> 'user',
        iif(json_valid(address), coalesce(address ->> 'group', 0), 1), label, address,
        person, iif(json_valid(person), person ->> 'id', NULL), current, state
    FROM chats WHERE json_valid(key);
INSERT INTO quarantine (at, source_table, row_key, reason, content)
    SELECT unixepoch() * 1000, 'chats', id, 'column `key` is not a chat key',
        json_object('id', id, 'key', CAST(key AS TEXT), 'label', label, 'address', CAST(address AS TEXT),
            'person', CAST(person AS TEXT), 'current', current, 'state', CAST(state AS TEXT))
    FROM chats WHERE id NOT IN (SELECT id FROM chats_v2);
-- Ids are never reused.
DELETE FROM sqlite_sequence WHERE name = 'chats_v2';
UPDATE sqlite_sequence SET name = 'chats_v2' WHERE name = 'chats';
DROP TABLE chats;
ALTER TABLE chats_v2 RENAME TO chats;

-- Entries become typed items. The speaker is derived from the kind.
ALTER TABLE history RENAME COLUMN speaker TO kind;
UPDATE history SET kind = CASE trim(kind, '"')
    WHEN 'user' THEN 'user_message' WHEN 'agent' THEN 'agent_text' WHEN 'tool' THEN 'tool_call' ELSE 'notice' END;
-- The status of a tool call, or the outcome of a request.
ALTER TABLE history ADD COLUMN status TEXT;
ALTER TABLE history ADD COLUMN call_id TEXT;
ALTER TABLE history ADD COLUMN parent_call_id TEXT;
ALTER TABLE history ADD COLUMN tool_name TEXT;
ALTER TABLE history ADD COLUMN started_at INTEGER;
ALTER TABLE history ADD COLUMN request_id TEXT;
ALTER TABLE history ADD COLUMN file_size INTEGER;

-- A tool call moves to `history` when it ends, because rows of `history` are immutable.
CREATE TABLE running_tools (
    conversation TEXT NOT NULL,
    call_id TEXT NOT NULL,
    parent_call_id TEXT,
    name TEXT NOT NULL,
    summary TEXT NOT NULL,
    started_at INTEGER,
    PRIMARY KEY (conversation, call_id)
) WITHOUT ROWID;

-- The platform's id of the message that shows the interaction.
ALTER TABLE cards ADD COLUMN message TEXT;
UPDATE cards SET message = receipt ->> 'id' WHERE json_valid(receipt);
-- An agent's message has followed the card in its lane.
ALTER TABLE cards ADD COLUMN is_superseded INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unsuperseded_cards ON cards (bot, lane) WHERE is_superseded = 0;

ALTER TABLE outbox ADD COLUMN chat_id TEXT NOT NULL DEFAULT '';
-- The row is a completion signal for a built-in client, not a message.
ALTER TABLE outbox ADD COLUMN is_signal INTEGER NOT NULL DEFAULT 0;
UPDATE outbox SET chat_id = substr(lane, 1, instr(lane || char(10), char(10)) - 1),
    is_signal = iif(json_valid(payload), payload -> '$.content.Settled' IS NOT NULL, 0);

CREATE TABLE progress_v2 (
    bot TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    message TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (bot, chat_id, message)
) WITHOUT ROWID;
INSERT OR IGNORE INTO progress_v2
    SELECT bot, address ->> 'chat', message, address FROM progress WHERE json_valid(address);
DROP TABLE progress;
ALTER TABLE progress_v2 RENAME TO progress;

ALTER TABLE jobs ADD COLUMN chat INTEGER;
UPDATE jobs SET chat = job ->> 'chat' WHERE json_valid(job);

-- The time from which `seen` is complete for a bot.
CREATE TABLE dedupe_start_times (
    bot TEXT PRIMARY KEY,
    since INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO dedupe_start_times SELECT key, CAST(value AS INTEGER) FROM notes WHERE scope = '#trusted since';

-- Ids that `import` has processed, so that a second import does not recreate deleted data.
CREATE TABLE imported_ids (
    id TEXT PRIMARY KEY,
    at INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO imported_ids SELECT key, unixepoch() * 1000 FROM notes WHERE scope = '#imported';

-- Agent session ids of deleted conversations, which are not listed as external sessions.
CREATE TABLE deleted_agent_sessions (
    agent_session TEXT PRIMARY KEY,
    at INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO deleted_agent_sessions SELECT key, unixepoch() * 1000 FROM notes WHERE scope = '#deleted';

-- Imported chats whose `chat_id` may be the id of a thread.
CREATE TABLE thread_candidates (
    bot TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    chat INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, chat_id)
) WITHOUT ROWID;
INSERT OR IGNORE INTO thread_candidates
    SELECT bot, substr(key, length(bot) + 2), chats.id, unixepoch() * 1000
    FROM notes JOIN chats ON chats.id = CAST(value AS INTEGER) WHERE scope = '#may be a thread';

DELETE FROM notes WHERE scope IN ('#trusted since', '#imported', '#deleted', '#may be a thread');

CREATE INDEX inbox_by_chat ON inbox (chat, stage);
CREATE INDEX conversations_by_updated ON conversations (updated);
CREATE INDEX conversations_by_agent_session ON conversations (agent_session) WHERE agent_session IS NOT NULL;

-- Versions of a directory's agent settings that an owner has confirmed.
CREATE TABLE trusted_settings (
    key TEXT PRIMARY KEY,
    at INTEGER NOT NULL
) WITHOUT ROWID;

-- The last day on which an agent completed a turn in a project and reported no usage.
CREATE TABLE unmetered_agents (
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    day TEXT NOT NULL,
    PRIMARY KEY (agent, project)
) WITHOUT ROWID;
