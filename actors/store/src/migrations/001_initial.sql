-- Times are milliseconds since the Unix epoch. `state`, `item`, `ask` and `payload` are the hub's JSON.

-- Events that were accepted, so that a second delivery is known.
CREATE TABLE seen (
    bot TEXT NOT NULL,
    event TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, event)
) WITHOUT ROWID;

-- Small durable values: a bot's cursors and tokens under its id, and the daemon's own.
CREATE TABLE notes (
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (scope, key)
) WITHOUT ROWID;

CREATE TABLE chats (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    address TEXT NOT NULL,
    -- Who wrote last.
    person TEXT,
    current TEXT,
    state TEXT NOT NULL DEFAULT '{}'
);

-- What was accepted and has not yet been handed to an agent or otherwise dealt with.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL,
    stage TEXT NOT NULL,
    item TEXT NOT NULL
);

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    chat INTEGER NOT NULL,
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    name TEXT,
    last_prompt TEXT NOT NULL,
    agent_session TEXT,
    work_dir TEXT,
    -- Only owners have prompted in it.
    of_owner INTEGER NOT NULL,
    -- It has an agent or a deadline, so it is taken up when the daemon starts.
    active INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    run TEXT,
    state TEXT NOT NULL,
    checkpoint TEXT
);
CREATE INDEX conversations_by_chat ON conversations (chat);

CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    at INTEGER NOT NULL,
    speaker TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX history_by_conversation ON history (conversation);

-- Filled in batches, off the path of a turn. `chat` is one trigram that names the chat.
CREATE VIRTUAL TABLE history_search USING fts5 (
    chat, text, tokenize = 'trigram', content = '', contentless_delete = 1
);

CREATE TABLE asks (
    id TEXT PRIMARY KEY,
    chat INTEGER NOT NULL,
    conversation TEXT,
    -- NULL while it is open.
    closed TEXT,
    expires INTEGER NOT NULL,
    ask TEXT NOT NULL
);
CREATE INDEX open_asks_by_expiry ON asks (expires) WHERE closed IS NULL;
CREATE INDEX open_asks_by_chat ON asks (chat) WHERE closed IS NULL;

-- The places where an ask is shown.
CREATE TABLE cards (
    ask TEXT NOT NULL REFERENCES asks ON DELETE CASCADE,
    bot TEXT NOT NULL,
    lane TEXT NOT NULL,
    address TEXT NOT NULL,
    -- NULL until it is delivered.
    delivered INTEGER,
    receipt TEXT,
    PRIMARY KEY (ask, bot, lane)
) WITHOUT ROWID;
CREATE INDEX cards_by_lane ON cards (bot, lane);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    lane TEXT NOT NULL,
    address TEXT NOT NULL,
    created INTEGER NOT NULL,
    parts_sent INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    payload TEXT NOT NULL
);
CREATE INDEX outbox_by_lane ON outbox (bot, lane, failed);

-- Which session a sent message belongs to, so that a reply to it finds the way.
CREATE TABLE sent (
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    conversation TEXT NOT NULL,
    excerpt TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, chat, message)
) WITHOUT ROWID;

-- Progress messages that are on show, so that a crash leaves none behind.
CREATE TABLE progress (
    bot TEXT NOT NULL,
    message TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (bot, message, address)
) WITHOUT ROWID;

CREATE TABLE pairings (
    bot TEXT NOT NULL,
    user TEXT NOT NULL,
    -- Empty for all projects.
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, user, project)
) WITHOUT ROWID;

CREATE TABLE pairing_codes (
    digest TEXT PRIMARY KEY,
    project TEXT,
    role TEXT NOT NULL,
    expires INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    project TEXT,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE usage (
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    person TEXT NOT NULL,
    turns INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, project, person)
) WITHOUT ROWID;

-- Cron jobs and timers. `job` is the hub's JSON, from which the other columns are copied.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    -- The bot and the chat.
    place TEXT NOT NULL,
    -- NULL while it is paused.
    next INTEGER,
    running INTEGER NOT NULL,
    job TEXT NOT NULL
);
CREATE INDEX jobs_by_next ON jobs (next);
CREATE INDEX jobs_by_place ON jobs (place);
CREATE INDEX running_jobs ON jobs (running) WHERE running;
