PRAGMA page_size = 2048;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE seen (
    bot TEXT NOT NULL,
    event TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, event)
) WITHOUT ROWID;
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
CREATE TABLE sent (
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    conversation TEXT NOT NULL,
    excerpt TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (bot, chat, message)
) WITHOUT ROWID;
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
INSERT INTO seen VALUES ('dingtalk:dingabcdefgh', 'msg2.0==', 1799410945567);
INSERT INTO seen VALUES ('discord:900000000000000001', '1591069568355270658', 1799410945744);
INSERT INTO seen VALUES ('feishu:cli_0123456789abcdef', 'om_3', 1799410945437);
INSERT INTO seen VALUES ('googlechat:demo.chat', 'spaces/direct2/messages/2', 1799410946226);
INSERT INTO seen VALUES ('line:1ec1a1fe', '01H00000000000000000000010', 1799410945989);
INSERT INTO seen VALUES ('matrix:@tether:sim.test', '$event1', 1799410945802);
INSERT INTO seen VALUES ('mattermost:0b99c7ff', 'post0000000000000000000002', 1799410945870);
INSERT INTO seen VALUES ('qq:@qq_bot_name@', '3000000001 2200000002 -1 1799410945', 1799410945629);
INSERT INTO seen VALUES ('slack:A0SIM', 'D00000002:1799410945.664002', 1799410945678);
INSERT INTO seen VALUES ('teams:7f3c9a10-52be-4d1e-9c55-0a1b2c3d4e5f', 'a:00000000-0000-4000-8000-000000000002 2', 1799410946153);
INSERT INTO seen VALUES ('telegram:4242', '500001', 1799410945361);
INSERT INTO seen VALUES ('telegram:4242', '500003', 1799410946304);
INSERT INTO seen VALUES ('telegram:4242', '500005', 1799410946414);
INSERT INTO seen VALUES ('telegram:4242', '500007', 1799410946439);
INSERT INTO seen VALUES ('telegram:4242', '500009', 1799410946466);
INSERT INTO seen VALUES ('telegram:4242', '500011', 1799410946495);
INSERT INTO seen VALUES ('telegram:4242', '500013', 1799410946523);
INSERT INTO seen VALUES ('telegram:4242', '500015', 1799410946542);
INSERT INTO seen VALUES ('telegram:4242', '500017', 1799410946601);
INSERT INTO seen VALUES ('telegram:4242', '500019', 1799410946634);
INSERT INTO seen VALUES ('telegram:4242', '500021', 1799410946674);
INSERT INTO seen VALUES ('telegram:4242', '500023', 1799410946714);
INSERT INTO seen VALUES ('telegram:4242', '500025', 1799410946838);
INSERT INTO seen VALUES ('telegram:4242', '500027', 1799410946878);
INSERT INTO seen VALUES ('telegram:4242', '500029', 1799410946993);
INSERT INTO seen VALUES ('telegram:4242', '500031', 1799410947020);
INSERT INTO seen VALUES ('telegram:4242', '500033', 1799410947064);
INSERT INTO seen VALUES ('telegram:4242', '500035', 1799410947176);
INSERT INTO seen VALUES ('telegram:4242', '500037', 1799410947292);
INSERT INTO seen VALUES ('telegram:4242', '500039', 1799410947404);
INSERT INTO seen VALUES ('telegram:4242', '500041', 1799410947440);
INSERT INTO seen VALUES ('telegram:4242', '500043', 1799410947520);
INSERT INTO seen VALUES ('telegram:4242', '500045', 1799410947590);
INSERT INTO seen VALUES ('telegram:4242', '500047', 1799410947611);
INSERT INTO seen VALUES ('telegram:4242', '500049', 1799410947632);
INSERT INTO seen VALUES ('telegram:4242', '500051', 1799410947708);
INSERT INTO seen VALUES ('telegram:4242', '500053', 1799410947765);
INSERT INTO seen VALUES ('telegram:4242', '500055', 1799410947844);
INSERT INTO seen VALUES ('telegram:4242', '500057', 1799410947877);
INSERT INTO seen VALUES ('telegram:4242', '500059', 1799410947936);
INSERT INTO seen VALUES ('telegram:4242', '500060', 1799410947936);
INSERT INTO seen VALUES ('telegram:4242', '500063', 1799410948003);
INSERT INTO seen VALUES ('telegram:4242', '500064', 1799410948033);
INSERT INTO seen VALUES ('telegram:4242', '500066', 1799410948420);
INSERT INTO seen VALUES ('telegram:4242', '500067', 1799410948472);
INSERT INTO seen VALUES ('telegram:4242', '500070', 1799410948529);
INSERT INTO seen VALUES ('telegram:4242', '500071', 1799410948617);
INSERT INTO seen VALUES ('telegram:4242', '500072', 1799410948639);
INSERT INTO seen VALUES ('telegram:4242', '500073', 1799410948666);
INSERT INTO seen VALUES ('telegram:4242', '500074', 1799410948733);
INSERT INTO seen VALUES ('web', 'qrghx92j:e332966c-da1e-4cf9-b793-5832225fefd8', 1799410948308);
INSERT INTO seen VALUES ('wecom:aib-tether', '2-0', 1799410945947);
INSERT INTO seen VALUES ('weixin:e8dd9dd7', '9223497859325791001', 1799410945505);
INSERT INTO seen VALUES ('whatsapp:106540352242922', 'wamid.1', 1799410946080);
INSERT INTO notes VALUES ('', 'checkpoint', '1799410946769');
INSERT INTO notes VALUES ('#deleted', '885445b9-6469-dfc4-f203-7490a2d0e9a5', '');
INSERT INTO notes VALUES ('#trusted since', 'dingtalk:dingabcdefgh', '1799410945040');
INSERT INTO notes VALUES ('#trusted since', 'discord:900000000000000001', '1799410945041');
INSERT INTO notes VALUES ('#trusted since', 'feishu:cli_0123456789abcdef', '1799410945041');
INSERT INTO notes VALUES ('#trusted since', 'googlechat:demo.chat', '1799410945041');
INSERT INTO notes VALUES ('#trusted since', 'line:1ec1a1fe', '1799410945042');
INSERT INTO notes VALUES ('#trusted since', 'matrix:@tether:sim.test', '1799410945051');
INSERT INTO notes VALUES ('#trusted since', 'mattermost:0b99c7ff', '1799410945055');
INSERT INTO notes VALUES ('#trusted since', 'qq:@qq_bot_name@', '1799410945055');
INSERT INTO notes VALUES ('#trusted since', 'slack:A0SIM', '1799410945056');
INSERT INTO notes VALUES ('#trusted since', 'teams:7f3c9a10-52be-4d1e-9c55-0a1b2c3d4e5f', '1799410945056');
INSERT INTO notes VALUES ('#trusted since', 'telegram:4242', '1799410945057');
INSERT INTO notes VALUES ('#trusted since', 'terminal', '1799410945039');
INSERT INTO notes VALUES ('#trusted since', 'web', '1799410945035');
INSERT INTO notes VALUES ('#trusted since', 'wecom:aib-tether', '1799410945057');
INSERT INTO notes VALUES ('#trusted since', 'weixin:e8dd9dd7', '1799410945057');
INSERT INTO notes VALUES ('#trusted since', 'whatsapp:106540352242922', '1799410945057');
INSERT INTO notes VALUES ('dingtalk:dingabcdefgh', 'company', 'corp');
INSERT INTO notes VALUES ('discord:900000000000000001', 'backlog', '{"session":{"resume":["session-1","ws://@discord_address@/resume"],"sequence":3,"me":{"user":"900000000000000001","application":"900000000000000001","roles":["900000000000000002"]}},"marks":[{"chat":"200000000000000002","position":1591069568355270658}]}');
INSERT INTO notes VALUES ('matrix:@tether:sim.test', 'since', 's1');
INSERT INTO notes VALUES ('mattermost:0b99c7ff', 'since', '1799410943867');
INSERT INTO notes VALUES ('slack:A0SIM', 'backlog', '{"session":null,"marks":[{"chat":"D00000002","position":1799410945664002}]}');
INSERT INTO notes VALUES ('web', 'devices', '[{"device":{"id":"22a9d979","name":"laptop","paired":1799410948112,"last_seen":1799410948112},"token_hash":"41761a79fab5a625acffb8f9ddea8f5d7870fea5ac16eadc14dcd63dfe803a8f","push":null}]');
INSERT INTO notes VALUES ('web', 'revoked 8bfd07c2', '8bfd07c2');
INSERT INTO notes VALUES ('weixin:e8dd9dd7', 'context o9cq00000002@im.wechat', '1799410945494 context-1');
INSERT INTO notes VALUES ('weixin:e8dd9dd7', 'cursor e8dd9dd7', 'cursor=1');
INSERT INTO notes VALUES ('whatsapp:106540352242922', 'heard US.1349120865', '1799410946000');
INSERT INTO chats VALUES (1, '{"bot":"telegram:4242","chat":"7000000002"}', 'telegram:7000000002', '{"chat":"7000000002","group":false}', '{"id":"7000000002","name":"User 7000000002"}', 'wxmszb6g', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (2, '{"bot":"feishu:cli_0123456789abcdef","chat":"oc_00000000000000000000000000000002"}', 'feishu:oc_00000000000000000000000000000002', '{"chat":"oc_00000000000000000000000000000002","group":false}', '{"id":"ou_00000000000000000000000000000002","name":"ou_00000000000000000000000000000002"}', 'y3x3patd', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (3, '{"bot":"weixin:e8dd9dd7","chat":"o9cq00000002@im.wechat"}', 'weixin:o9cq00000002@im.wechat', '{"chat":"o9cq00000002@im.wechat","group":false,"context":"context-1"}', '{"id":"o9cq00000002@im.wechat","name":"o9cq00000002@im.wechat"}', 'qubgw7hy', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (4, '{"bot":"dingtalk:dingabcdefgh","chat":"015200000002"}', 'dingtalk:015200000002', '{"chat":"015200000002","group":false,"context":"{\"conversation\":\"cid+private/015200000002\",\"webhook\":\"http://@dingtalk_address@/robot/sendBySession?session=2\",\"expires\":1799416345564}"}', '{"id":"015200000002","name":"小明"}', 'jzqxs97j', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (5, '{"bot":"qq:@qq_bot_name@","chat":"2200000002"}', 'qq:2200000002', '{"chat":"2200000002","group":false}', '{"id":"2200000002","name":"小红"}', 'krq4392d', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (6, '{"bot":"slack:A0SIM","chat":"D00000002"}', 'slack:D00000002', '{"chat":"D00000002","group":false}', '{"id":"U00000002","name":"Name of U00000002"}', 'frm5k6ca', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (7, '{"bot":"discord:900000000000000001","chat":"200000000000000002"}', 'discord:200000000000000002', '{"chat":"200000000000000002","group":false}', '{"id":"100000000000000002","name":"user100000000000000002"}', 'v2v9zgs3', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (8, '{"bot":"matrix:@tether:sim.test","chat":"!private2:sim.test"}', 'matrix:!private2:sim.test', '{"chat":"!private2:sim.test","group":false}', '{"id":"@user2:sim.test","name":"user2"}', 'pg6b9r8r', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (9, '{"bot":"mattermost:0b99c7ff","chat":"direct00000000000000000002"}', 'mattermost:direct00000000000000000002', '{"chat":"direct00000000000000000002","group":false}', '{"id":"user0000000000000000000002","name":"someone"}', 'jkbam9af', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (10, '{"bot":"wecom:aib-tether","chat":"Person2"}', 'wecom:Person2', '{"chat":"Person2","group":false,"context":"3106933404 1799411275945 callback-3"}', '{"id":"Person2","name":"Person2"}', 'hc7bhkyy', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (11, '{"bot":"line:1ec1a1fe","chat":"U00000000000000000000000000000002"}', 'line:U00000000000000000000000000000002', '{"chat":"U00000000000000000000000000000002","group":false}', '{"id":"U00000000000000000000000000000002","name":"U00000000000000000000000000000002"}', 'ykyhwwdt', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (12, '{"bot":"whatsapp:106540352242922","chat":"US.1349120865"}', 'whatsapp:US.1349120865', '{"chat":"US.1349120865","group":false,"context":"1799410946000"}', '{"id":"US.1349120865","name":"Somebody"}', 'nvz4f2nx', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (13, '{"bot":"teams:7f3c9a10-52be-4d1e-9c55-0a1b2c3d4e5f","chat":"a:00000000-0000-4000-8000-000000000002"}', 'teams:a:00000000-0000-4000-8000-000000000002', '{"chat":"a:00000000-0000-4000-8000-000000000002","group":false,"context":"http://@teams_address@/amer/"}', '{"id":"00000000-0000-4000-8000-000000000002","name":"Somebody"}', 'axtgpf4z', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (14, '{"bot":"googlechat:demo.chat","chat":"spaces/direct2"}', 'googlechat:spaces/direct2', '{"chat":"spaces/direct2","group":false}', '{"id":"users/100000000000000000002","name":"Somebody"}', 'f8etw5zw', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (15, '{"bot":"telegram:4242","chat":"7000000001"}', 'telegram:7000000001', '{"chat":"7000000001","group":false}', '{"id":"7000000001","name":"User 7000000001"}', 'zty6pqen', '{"chosen_lang":"en","detected_lang":"en","verbosity":null,"footer":false,"listed":[[1,{"Conversation":"zty6pqen"}]],"late_answer":null}');
INSERT INTO chats VALUES (16, '{"bot":"telegram:4242","chat":"-1001000000001","user":"7000000001"}', 'telegram:-1001000000001:7000000001', '{"chat":"-1001000000001","group":true}', '{"id":"7000000001","name":"User 7000000001"}', 'gp9jq5k7', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (17, '{"bot":"telegram:4242","chat":"7000000022"}', 'telegram:7000000022', '{"chat":"7000000022","group":false}', '{"id":"7000000022","name":"User 7000000022"}', NULL, '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (18, '{"bot":"telegram:4242","chat":"7000000011"}', 'telegram:7000000011', '{"chat":"7000000011","group":false}', '{"id":"7000000011","name":"User 7000000011"}', 'tm9nsg9k', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (19, '{"bot":"telegram:4242","chat":"7000000012"}', 'telegram:7000000012', '{"chat":"7000000012","group":false}', '{"id":"7000000012","name":"User 7000000012"}', 'gr8vpbw4', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (20, '{"bot":"telegram:4242","chat":"7000000013"}', 'telegram:7000000013', '{"chat":"7000000013","group":false}', '{"id":"7000000013","name":"User 7000000013"}', 'cgu2bmd7', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (21, '{"bot":"telegram:4242","chat":"7000000014"}', 'telegram:7000000014', '{"chat":"7000000014","group":false}', '{"id":"7000000014","name":"User 7000000014"}', 'pe5ry43h', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (22, '{"bot":"telegram:4242","chat":"7000000016"}', 'telegram:7000000016', '{"chat":"7000000016","group":false}', '{"id":"7000000016","name":"User 7000000016"}', 'ym82awng', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (23, '{"bot":"telegram:4242","chat":"7000000017"}', 'telegram:7000000017', '{"chat":"7000000017","group":false}', '{"id":"7000000017","name":"User 7000000017"}', 'cvb2mrk3', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (24, '{"bot":"telegram:4242","chat":"7000000015"}', 'telegram:7000000015', '{"chat":"7000000015","group":false}', '{"id":"7000000015","name":"User 7000000015"}', 'jcuyfwp6', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (25, '{"bot":"telegram:4242","chat":"7000000019"}', 'telegram:7000000019', '{"chat":"7000000019","group":false}', '{"id":"7000000019","name":"User 7000000019"}', 'avhrdetu', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (26, '{"bot":"telegram:4242","chat":"7000000020"}', 'telegram:7000000020', '{"chat":"7000000020","group":false}', '{"id":"7000000020","name":"User 7000000020"}', 'a7df6svx', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (27, '{"bot":"telegram:4242","chat":"-1001000000002","user":"7000000001"}', 'telegram:-1001000000002:7000000001', '{"chat":"-1001000000002","group":true}', '{"id":"7000000001","name":"User 7000000001"}', 'p8gp29yx', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (28, '{"bot":"telegram:4242","chat":"-1001000000003","user":"7000000001"}', 'telegram:-1001000000003:7000000001', '{"chat":"-1001000000003","group":true}', '{"id":"7000000001","name":"User 7000000001"}', 'z4w2f4dv', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (29, '{"bot":"web","chat":"app"}', 'web:app', '{"chat":"app","group":false,"context":"qrghx92j"}', '{"id":"22a9d979","name":"laptop"}', NULL, '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (30, '{"bot":"telegram:4242","chat":"7000000010"}', 'telegram:7000000010', '{"chat":"7000000010","group":false}', '{"id":"7000000010","name":"User 7000000010"}', 'vad3ktda', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (31, '{"bot":"telegram:4242","chat":"7000000018"}', 'telegram:7000000018', '{"chat":"7000000018","group":false}', '{"id":"7000000018","name":"User 7000000018"}', 'yrhrzy36', '{"chosen_lang":null,"detected_lang":"en","verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (32, '{"bot":"telegram:4242","chat":"-1001000000004","user":"7000000001"}', 'telegram:-1001000000004:7000000001', '{"chat":"-1001000000004","group":true}', '{"id":"7000000001","name":"User 7000000001"}', 'c8eyt82e', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO chats VALUES (33, '{"bot":"telegram:4242","chat":"7000000021"}', 'telegram:7000000021', '{"chat":"7000000021","group":false}', '{"id":"7000000021","name":"User 7000000021"}', 'mge67ds3', '{"chosen_lang":null,"detected_lang":null,"verbosity":null,"footer":null,"listed":[],"late_answer":null}');
INSERT INTO inbox VALUES (48, 30, 'queued', '{"conversation":"vad3ktda","origin":{"bot":"telegram:4242","address":{"chat":"7000000010","group":false},"person":{"id":"7000000010","name":"User 7000000010"},"message":"67","stamp":{"at":1799410948000,"sequence":67},"received":1799410948472},"text":"say from the queue","kind":"Message","files":[{"name":"notes.txt","path":"@ROOT@/data/files/vad3ktda/zw8jbk/notes.txt","image":null}]}');
INSERT INTO inbox VALUES (51, 32, 'running', '{"bot":"telegram:4242","address":{"chat":"-1001000000004","group":true},"person":{"id":"7000000001","name":"User 7000000001"},"message":"72","stamp":{"at":1799410948000,"sequence":72},"received":1799410948639}');
INSERT INTO conversations VALUES ('wxmszb6g', 1, 'demo', 'claudecode', NULL, 'say before the upgrade', '9c6e70ca-d641-0d58-f3d1-1545d624e370', NULL, 0, 1, 1799410945420, 'f5bvy6qyag7y', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"telegram:4242","address":{"chat":"7000000002","group":false},"person":{"id":"7000000002","name":"User 7000000002"},"message":null,"stamp":{"at":1799410945000,"sequence":1},"received":1799410945361},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"8daa679e55521585a3643e143971d010cb8061a82e4eba0bc3fc74211221de14","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"9c6e70ca-d641-0d58-f3d1-1545d624e370","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('y3x3patd', 2, 'demo', 'claudecode', NULL, 'say before the upgrade', 'c9e0fe7c-24e9-2d52-fdfc-1e95b0401ee8', NULL, 0, 1, 1799410945481, '52fuxyr86mp6', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"feishu:cli_0123456789abcdef","address":{"chat":"oc_00000000000000000000000000000002","group":false},"person":{"id":"ou_00000000000000000000000000000002","name":"ou_00000000000000000000000000000002"},"message":null,"stamp":{"at":1799410945432},"received":1799410945437},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"27225ec296d5a69ae718dd99d2f066d1054506efbe4a9909f6ccdc3d22040cfa","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"c9e0fe7c-24e9-2d52-fdfc-1e95b0401ee8","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('qubgw7hy', 3, 'demo', 'claudecode', NULL, 'say before the upgrade', '17eecea1-fdbb-c8d5-b4b7-6e83ad7c7afc', NULL, 0, 1, 1799410945552, 'tp6bkfefzmgk', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"weixin:e8dd9dd7","address":{"chat":"o9cq00000002@im.wechat","group":false,"context":"context-1"},"person":{"id":"o9cq00000002@im.wechat","name":"o9cq00000002@im.wechat"},"message":null,"stamp":{"at":1799410945494},"received":1799410945505},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"bb3459701d2052a9f33ffeb0958dbdecc1eb62a9393c592c749cc1df83be3b57","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"17eecea1-fdbb-c8d5-b4b7-6e83ad7c7afc","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('jzqxs97j', 4, 'demo', 'claudecode', NULL, 'say before the upgrade', '0e0d413a-778a-3126-1bac-522c314e004f', NULL, 0, 1, 1799410945614, '4jn6sdtwqdpk', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"dingtalk:dingabcdefgh","address":{"chat":"015200000002","group":false,"context":"{\"conversation\":\"cid+private/015200000002\",\"webhook\":\"http://@dingtalk_address@/robot/sendBySession?session=2\",\"expires\":1799416345564}"},"person":{"id":"015200000002","name":"小明"},"message":null,"stamp":{"at":1799410945564},"received":1799410945567},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"8f1cc96e8b3011e2321a062d838b27f5f77b4cbfca19a869c2a33f78c553f813","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"0e0d413a-778a-3126-1bac-522c314e004f","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('krq4392d', 5, 'demo', 'claudecode', NULL, 'say before the upgrade', 'dead93aa-688d-9d4a-c295-1ae2a1b8a759', NULL, 0, 1, 1799410945660, 'ddqybcgh25ex', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"qq:@qq_bot_name@","address":{"chat":"2200000002","group":false},"person":{"id":"2200000002","name":"小红"},"message":null,"stamp":{"at":1799410945000},"received":1799410945629},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"d38b160f2afb65153e3574fe8367bbffc69b50765985192b015c1c3d520dc987","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"dead93aa-688d-9d4a-c295-1ae2a1b8a759","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('frm5k6ca', 6, 'demo', 'claudecode', NULL, 'say before the upgrade', '8641b059-0be3-d655-7a20-db66c62ef9b6', NULL, 0, 1, 1799410945724, 'fu2bwtnmhuyg', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"slack:A0SIM","address":{"chat":"D00000002","group":false},"person":{"id":"U00000002","name":"Name of U00000002"},"message":null,"stamp":{"at":1799410945664,"sequence":1799410945664002},"received":1799410945678},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"5afaf552d8b4aa48b0212d94bba1e53072a1ddbd48cd3498a42596f972ac5467","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"8641b059-0be3-d655-7a20-db66c62ef9b6","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('v2v9zgs3', 7, 'demo', 'claudecode', NULL, 'say before the upgrade', 'abd02092-1871-996d-4aaa-d2a175ec4de4', NULL, 0, 1, 1799410945785, 'zaqsx9ndnn8v', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"discord:900000000000000001","address":{"chat":"200000000000000002","group":false},"person":{"id":"100000000000000002","name":"user100000000000000002"},"message":null,"stamp":{"at":1799410945739,"sequence":1591069568355270658},"received":1799410945744},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"59cff309502bc5b0ca103855bd65e003e02772a085039a036a829ab312663a2b","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"abd02092-1871-996d-4aaa-d2a175ec4de4","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('pg6b9r8r', 8, 'demo', 'claudecode', NULL, 'say before the upgrade', '5dafb4c2-0382-d979-5176-221650745cbf', NULL, 0, 1, 1799410945852, 'j38ze96sbp4p', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"matrix:@tether:sim.test","address":{"chat":"!private2:sim.test","group":false},"person":{"id":"@user2:sim.test","name":"user2"},"message":null,"stamp":{"at":1799410945790},"received":1799410945802},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"125db8464180f90b8a16e5d900d2939bc1ecf65cd699fd30b1fc294c87e84926","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"5dafb4c2-0382-d979-5176-221650745cbf","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('jkbam9af', 9, 'demo', 'claudecode', NULL, 'say before the upgrade', '4a2aca3e-cb6f-77bd-7422-929495f4dc21', NULL, 0, 1, 1799410945928, '46ax5y92wzgj', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"mattermost:0b99c7ff","address":{"chat":"direct00000000000000000002","group":false},"person":{"id":"user0000000000000000000002","name":"someone"},"message":null,"stamp":{"at":1799410945867},"received":1799410945870},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"5d463638d640616f7d4636c6cd31ae6b00a35bf3918f341370a1acad31acba71","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"4a2aca3e-cb6f-77bd-7422-929495f4dc21","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('hc7bhkyy', 10, 'demo', 'claudecode', NULL, 'say before the upgrade', 'f87ef4dc-85f1-3492-412d-784aef64dd78', NULL, 0, 1, 1799410945980, '8vknqmbg69mj', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"wecom:aib-tether","address":{"chat":"Person2","group":false,"context":"3106933404 1799411275945 callback-3"},"person":{"id":"Person2","name":"Person2"},"message":null,"stamp":{"at":1799410945000},"received":1799410945947},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"c4e45b7623688d7f0ae330326146e04a9fa98c0499f15ff9730d86ff44aa699b","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"f87ef4dc-85f1-3492-412d-784aef64dd78","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('ykyhwwdt', 11, 'demo', 'claudecode', NULL, 'say before the upgrade', 'aa36faf9-492a-b020-56ee-0c35de928d03', NULL, 0, 1, 1799410946064, 's5ty94ux88sx', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"line:1ec1a1fe","address":{"chat":"U00000000000000000000000000000002","group":false},"person":{"id":"U00000000000000000000000000000002","name":"U00000000000000000000000000000002"},"message":null,"stamp":{"at":1799410945985},"received":1799410945989},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"37d4bc8093c541f73e38604723be163901f2a275aea4058e65f0b298027d29c5","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"aa36faf9-492a-b020-56ee-0c35de928d03","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('nvz4f2nx', 12, 'demo', 'claudecode', NULL, 'say before the upgrade', '62ec4c3a-659c-7cc9-6318-c178f25729d4', NULL, 0, 1, 1799410946122, 'vtcscnu9y5w7', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"whatsapp:106540352242922","address":{"chat":"US.1349120865","group":false,"context":"1799410946000"},"person":{"id":"US.1349120865","name":"Somebody"},"message":null,"stamp":{"at":1799410946000},"received":1799410946080},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"8389d62eafcde2d1c980fec00b5b5b592dbcc8fdddc9398f433ae6102105d315","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"62ec4c3a-659c-7cc9-6318-c178f25729d4","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('axtgpf4z', 13, 'demo', 'claudecode', NULL, 'say before the upgrade', 'd6a8902d-eeaf-191f-e359-fab25d7e8357', NULL, 0, 1, 1799410946210, 'r2wnjfazcpb2', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"teams:7f3c9a10-52be-4d1e-9c55-0a1b2c3d4e5f","address":{"chat":"a:00000000-0000-4000-8000-000000000002","group":false,"context":"http://@teams_address@/amer/"},"person":{"id":"00000000-0000-4000-8000-000000000002","name":"Somebody"},"message":null,"stamp":{"at":1799410946137},"received":1799410946153},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"4891fb254f8f011ea657f8421a634d3c0ce4fa16eb4e1c5b0462f44f1883f798","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"d6a8902d-eeaf-191f-e359-fab25d7e8357","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('f8etw5zw', 14, 'demo', 'claudecode', NULL, 'say before the upgrade', '8d366d51-62e1-b62f-5530-807730342092', NULL, 0, 1, 1799410946290, 'w2nwv5886j5r', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"googlechat:demo.chat","address":{"chat":"spaces/direct2","group":false},"person":{"id":"users/100000000000000000002","name":"Somebody"},"message":null,"stamp":{"at":1799410946216},"received":1799410946226},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"9a0c72709743ae8573dbe014876e23a8a0b25a2e7b1cef76d4535e5e86a647cc","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":3022,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"8d366d51-62e1-b62f-5530-807730342092","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('zty6pqen', 15, 'demo', 'claudecode', 'planning', 'cost 0.25
say the first answer', '92175f4f-af29-4d7e-196e-de4aff5abab1', NULL, 1, 1, 1799410946378, 'tdk4ddemq7vv', '{"settings":{"model":"opus","no_grants":false},"granted_tools":["Bash"],"grantors":[{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":7},"received":1799410946439}],"usual_agent":"claudecode","audience":[{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":3},"received":1799410946304},"owner"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"c9d7abbf3912dcbf43fe75f29c2d5ebffc51ffa6052c6b73451c4d3f404070c9","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.25,"reported_cost":0.25,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":2780,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"92175f4f-af29-4d7e-196e-de4aff5abab1","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('gp9jq5k7', 16, 'demo', 'claudecode', NULL, 'say in the worktree', '0a4d6689-dc48-ce08-1503-9376ae78a5b9', '@ROOT@/data/worktrees/gp9jq5k7', 1, 1, 1799410946853, 'g5n3gexaf5jy', '{"settings":{"no_grants":false},"usual_agent":"claudecode","worktree":{"path":"@ROOT@/data/worktrees/gp9jq5k7","branch":"feature","repository":"@ROOT@/work","owns_branch":true},"audience":[{"bot":"telegram:4242","address":{"chat":"-1001000000001","group":true},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":25},"received":1799410946838},"owner"],"run":{"fingerprint":2415284358177166853,"settings":{"no_grants":false},"token_digest":"e59af80974c5eedd5ca6c6941a3771d0f8a78c224bf3402eb0a00efc1d0acfae","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":2776,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"0a4d6689-dc48-ce08-1503-9376ae78a5b9","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('tm9nsg9k', 18, 'demo', 'claudecode', NULL, 'run touch approved', 'bcfeab3e-ad7d-ac79-ece4-cd25d5dbf172', NULL, 0, 1, 1799410947106, '2sbrkfp3cd8n', '{"settings":{"no_grants":false},"tools_asked":["Bash"],"usual_agent":"claudecode","turn":{"id":"m29gfh","origin":{"bot":"telegram:4242","address":{"chat":"7000000011","group":false},"person":{"id":"7000000011","name":"User 7000000011"},"message":"33","stamp":{"at":1799410947000,"sequence":33},"received":1799410947064},"role":"member","started":1799410947106,"waited":0,"asking_since":1799410947133,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"5d665745d52015570ae433c5874078f70f15d43dca0a13f0e8021ca2dd1ee339","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1736,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"bcfeab3e-ad7d-ac79-ece4-cd25d5dbf172","mode":"default","running":{"prompt":"96fe8fb0-1498-4d4e-9652-0e59da9b5f57","turn":{"text":"","overtaken":true,"stopping":false,"usage":{"model":"scripted","input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":110,"context_size":null}},"trouble":"None"},"open":{"35974da2-55da-061d-e73e-ad3133cfbe71":"Permission"},"requests":0}}');
INSERT INTO conversations VALUES ('gr8vpbw4', 19, 'demo', 'claudecode', NULL, 'ask', 'd4d2d0fd-fb83-a850-807e-ad9c8a616d09', NULL, 0, 1, 1799410947212, '4dskffezr2u7', '{"settings":{"no_grants":false},"usual_agent":"claudecode","turn":{"id":"kh4f6h","origin":{"bot":"telegram:4242","address":{"chat":"7000000012","group":false},"person":{"id":"7000000012","name":"User 7000000012"},"message":"35","stamp":{"at":1799410947000,"sequence":35},"received":1799410947176},"role":"member","started":1799410947212,"waited":0,"asking_since":1799410947251,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"dee9744241921079a663205010af278374c8845adaac932b44c531685a1732ea","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":2016,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"d4d2d0fd-fb83-a850-807e-ad9c8a616d09","mode":"default","running":{"prompt":"f289fd00-3f2c-4552-80ae-8c99b17bd389","turn":{"text":"","overtaken":true,"stopping":false,"usage":{"model":"scripted","input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":110,"context_size":null}},"trouble":"None"},"open":{"d617be27-0d53-968a-0aa0-9268b35a5b0c":{"Questions":{"input":{"questions":[{"question":"Which colour?","header":"Colour","multiSelect":false,"options":[{"label":"Red","description":"The colour red"},{"label":"Blue","description":"The colour blue"}]}]}}}},"requests":0}}');
INSERT INTO conversations VALUES ('cgu2bmd7', 20, 'demo', 'claudecode', NULL, 'plan', 'b9769c54-f230-23be-0f68-5f097be50f86', NULL, 0, 1, 1799410947330, '494dcgxnahd5', '{"settings":{"no_grants":false},"usual_agent":"claudecode","turn":{"id":"ybgn4e","origin":{"bot":"telegram:4242","address":{"chat":"7000000013","group":false},"person":{"id":"7000000013","name":"User 7000000013"},"message":"37","stamp":{"at":1799410947000,"sequence":37},"received":1799410947292},"role":"member","started":1799410947330,"waited":0,"asking_since":1799410947365,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"f74dbf0fe12561de9bd1271412f0da47aa435cb2bd2b3b4cfcac383841bf966f","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1700,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"b9769c54-f230-23be-0f68-5f097be50f86","mode":"default","running":{"prompt":"9149fa71-eeeb-454d-a499-fa9ae6b01443","turn":{"text":"","overtaken":true,"stopping":false,"usage":{"model":"scripted","input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":110,"context_size":null}},"trouble":"None"},"open":{"47504d4b-6fc1-a948-1ec2-d17f328162cf":"Plan"},"requests":0}}');
INSERT INTO conversations VALUES ('pe5ry43h', 21, 'demo', 'claudecode', NULL, '', NULL, NULL, 0, 0, 1799410947414, NULL, '{"settings":{"no_grants":false},"usual_agent":"claudecode","totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', NULL);
INSERT INTO conversations VALUES ('ym82awng', 22, 'demo', 'claudecode', NULL, 'limit', 'd93ce737-0a27-4f48-3d60-e8cfbb29b9c0', NULL, 0, 1, 1799410947498, 'kusthvueyt6c', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"telegram:4242","address":{"chat":"7000000016","group":false},"person":{"id":"7000000016","name":"User 7000000016"},"message":null,"stamp":{"at":1799410947000,"sequence":41},"received":1799410947440},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"4516521da7be3b29c4f71666e1c5df937aaefd665e10fb0227a64875f270b12f","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1750,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"d93ce737-0a27-4f48-3d60-e8cfbb29b9c0","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('cvb2mrk3', 23, 'demo', 'claudecode', NULL, 'limit', '59df2e08-1533-3753-28e1-c03ea064387b', NULL, 0, 1, 1799410947566, 'zn3ezkf8uexx', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"telegram:4242","address":{"chat":"7000000017","group":false},"person":{"id":"7000000017","name":"User 7000000017"},"message":null,"stamp":{"at":1799410947000,"sequence":43},"received":1799410947520},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"218b3cebae5fae3f3571c06950176df7e2f18d5db787f5cc8e80bf2500295290","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"continue_at":[1799414577000,{"bot":"telegram:4242","address":{"chat":"7000000017","group":false},"person":{"id":"7000000017","name":"User 7000000017"},"message":null,"stamp":{"at":1799410947587},"received":1799410947590}],"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1750,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"59df2e08-1533-3753-28e1-c03ea064387b","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('jcuyfwp6', 24, 'demo', 'claudecode', NULL, '', NULL, NULL, 0, 0, 1799410947618, NULL, '{"settings":{"no_grants":false},"usual_agent":"claudecode","totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', NULL);
INSERT INTO conversations VALUES ('avhrdetu', 25, 'demo', 'codex', NULL, 'run touch approved', '03228a71-d9d4-3739-dfc4-a59cd30b78ea', NULL, 0, 1, 1799410947715, 'zezzftak8frw', '{"settings":{"no_grants":false},"tools_asked":["Bash"],"usual_agent":"claudecode","turn":{"id":"x9pgfa","origin":{"bot":"telegram:4242","address":{"chat":"7000000019","group":false},"person":{"id":"7000000019","name":"User 7000000019"},"message":"51","stamp":{"at":1799410947000,"sequence":51},"received":1799410947708},"role":"member","started":1799410947715,"waited":0,"asking_since":1799410947740,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":12074623709213340262,"settings":{"no_grants":false},"token_digest":"45efffb726dfeada8470c89704241dd613cbb0433a1ae4493584b298af11a9a6","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"codex","place":{},"lines":{"offset":777,"skipped":0},"confirmed":5,"unconfirmed":[]},"driver":{"calls":{"last":4,"waiting":{}},"opening":null,"held":[],"thread":"03228a71-d9d4-3739-dfc4-a59cd30b78ea","announced":true,"joined":false,"logs_in":false,"settings":{"no_grants":false},"sandbox":{"type":"workspaceWrite"},"usual_model":null,"usual_effort":null,"work_dir":"@ROOT@/work","files_dir":"@ROOT@/data/files/avhrdetu","turn":{"text":"","overtaken":false,"stopping":false,"usage":{"model":null,"input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":null,"context_size":null}},"turn_id":"5c7a22c2-6f53-1935-6bb7-f6d39c37ec37","streamed":false,"tokens_seen":0,"limit_resets":null,"commands_running":[],"background":0,"edits":{},"asked":{"\"2bae0a52-873f-aa07-ce37-c7e6ce5da13e\"":"Decision"}}}');
INSERT INTO conversations VALUES ('a7df6svx', 26, 'demo', 'gemini', NULL, 'run touch approved', '2b288aa9-4e36-335c-509a-fce4f0b39831', NULL, 0, 1, 1799410947845, 'j2c6ptewdyyw', '{"settings":{"no_grants":false},"tools_asked":["Bash"],"usual_agent":"claudecode","turn":{"id":"57czx6","origin":{"bot":"telegram:4242","address":{"chat":"7000000020","group":false},"person":{"id":"7000000020","name":"User 7000000020"},"message":"55","stamp":{"at":1799410947000,"sequence":55},"received":1799410947844},"role":"member","started":1799410947845,"waited":0,"asking_since":1799410947858,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"ec9cae64b03f3aeaa6f8edf00f4e553c9d44862a03e8e6c03cef6c43a2a7ee86","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"gemini","place":{},"lines":{"offset":644,"skipped":0},"confirmed":3,"unconfirmed":[]},"driver":{"kind":"gemini","calls":{"last":3,"waiting":{"3":"Prompt"}},"start":"Fresh","work_dir":"@ROOT@/work","files_dir":"@ROOT@/data/files/a7df6svx","auth_method":null,"has_key":false,"preface":"","offers":{"load":true,"resume":false,"fork":false,"images":false,"folders":false},"id":"2b288aa9-4e36-335c-509a-fce4f0b39831","announced":true,"settings":{"no_grants":false},"usual_model":null,"started_model":null,"selectors":{"mode":{"option":null,"offered":[],"current":null,"first":null},"model":{"option":null,"offered":[],"current":null,"first":null},"effort":{"option":null,"offered":[],"current":null,"first":null}},"unchecked":[],"held":null,"commands":null,"turn":{"text":"","overtaken":true,"stopping":false,"usage":{"model":null,"input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":null,"context_size":null}},"compacting":false,"tokens_counted":[0,0],"message_id":null,"tools":{"fe3abe2e-faa3-cae1-3bb7-46b30f2ae9fb":{"announced":true,"kind":"execute","status":"pending","title":"touch approved","input":null,"name":null,"paths":[],"content":[]}},"todos":[],"asked":{"\"1e9889ab-1980-6034-c654-14b61f8eecd5\"":{"Options":{"deny":"decline"}}}}}');
INSERT INTO conversations VALUES ('p8gp29yx', 27, 'demo', 'shell', NULL, 'sleep 600', NULL, NULL, 1, 1, 1799410947937, 'jynupnbr2prk', '{"settings":{"no_grants":false},"tools_asked":["shell"],"usual_agent":"claudecode","turn":{"id":"zam4s8","origin":{"bot":"telegram:4242","address":{"chat":"-1001000000002","group":true},"person":{"id":"7000000001","name":"User 7000000001"},"message":"59","stamp":{"at":1799410947000,"sequence":59},"received":1799410947936},"role":"owner","started":1799410947937,"waited":0,"asking_since":1799410947937,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"8a4703748311cb372f25982f30b4d078445f70cc2038c4651ac65e26a1344a67","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"shell","place":{},"lines":{"offset":0,"skipped":0},"confirmed":0,"unconfirmed":[]},"driver":{"shell":["sh"],"asks":true,"phase":{"Asking":{"id":"721bf8cc-f7d5-4b64-88b7-531cb3626156","command":"sleep 600"}}}}');
INSERT INTO conversations VALUES ('z4w2f4dv', 28, 'tool', 'command', NULL, 'sleep 600', NULL, NULL, 1, 1, 1799410948006, '8qgbcz25r5jy', '{"settings":{"no_grants":false},"usual_agent":"command","turn":{"id":"dtzzu2","origin":{"bot":"telegram:4242","address":{"chat":"-1001000000003","group":true},"person":{"id":"7000000001","name":"User 7000000001"},"message":"63","stamp":{"at":1799410947000,"sequence":63},"received":1799410948003},"role":"owner","started":1799410948006,"waited":0,"was_queued":false,"prompted":true,"compacts":false,"used_tools":false},"run":{"fingerprint":8911820452848796904,"settings":{"no_grants":false},"token_digest":"79c7f78fffb65388d83ca67685a7539a3d964b156d6422110f11910398cf8184","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"command","place":{},"lines":{"offset":0,"skipped":0},"confirmed":0,"unconfirmed":[{"text":"{\"Run\":{\"argv\":[\"sh\"],\"input\":\"sleep 600\",\"merge_stderr\":false}}"}]},"driver":{"argv":["sh"],"resume_args":[],"session":"cc846706-b6cb-49cc-a0a9-25b735d44208","remembers":false,"begun":false,"stopping":false}}');
INSERT INTO conversations VALUES ('qrghx92j', 29, 'demo', 'claudecode', NULL, 'say from the web', '36e284a2-7585-9a14-bb70-5a45151e22ae', NULL, 1, 1, 1799410948325, 'utnru3cpht5c', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"web","address":{"chat":"app","group":false,"context":"qrghx92j"},"person":{"id":"22a9d979","name":"laptop"},"message":null,"stamp":{"at":1799410948301},"received":1799410948308,"target":{"Conversation":"qrghx92j"}},"owner"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"9ca7e475330c1c5663b4417ae5d7dd05166b69f5f9648d513e6de99506ef4dd2","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":2767,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"36e284a2-7585-9a14-bb70-5a45151e22ae","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('vad3ktda', 30, 'demo', 'claudecode', NULL, 'hold never
say never done', '4b343bcd-a3a5-04a1-8f6d-6e0c1c245658', NULL, 0, 1, 1799410948440, 'sap9zrxwtcas', '{"settings":{"no_grants":false},"usual_agent":"claudecode","turn":{"id":"mfjrdm","origin":{"bot":"telegram:4242","address":{"chat":"7000000010","group":false},"person":{"id":"7000000010","name":"User 7000000010"},"message":"66","stamp":{"at":1799410948000,"sequence":66},"received":1799410948420},"role":"member","started":1799410948440,"waited":0,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"11d9f4144a4073047e581ef05f7111574121f08419a2597f26ca437942e3a741","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1340,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"4b343bcd-a3a5-04a1-8f6d-6e0c1c245658","mode":"default","running":{"prompt":"23333608-fab9-45a7-9ed8-a5323c84df81","turn":{"text":"","overtaken":true,"stopping":false,"usage":{"model":"scripted","input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":110,"context_size":null}},"trouble":"None"},"requests":0}}');
INSERT INTO conversations VALUES ('yrhrzy36', 31, 'demo', 'claudecode', NULL, 'say an unsent answer', 'ba335e3a-ed11-5c14-3bd1-cb870af3a98a', NULL, 0, 1, 1799410948582, 'wtkk7f8gszpc', '{"settings":{"no_grants":false},"usual_agent":"claudecode","audience":[{"bot":"telegram:4242","address":{"chat":"7000000018","group":false},"person":{"id":"7000000018","name":"User 7000000018"},"message":null,"stamp":{"at":1799410948000,"sequence":70},"received":1799410948529},"member"],"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"1d475cd568a636c7e6f002f430533938fabc4ecbb9a652269f3a5679f7944e46","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"models":["default","opus","sonnet","haiku"],"totals":{"turns":1,"input_tokens":100,"output_tokens":10,"cost":0.0,"reported_cost":0.0,"model":"scripted","context_percent":0}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":2779,"skipped":0},"confirmed":2,"unconfirmed":[]},"driver":{"session":"ba335e3a-ed11-5c14-3bd1-cb870af3a98a","mode":"default","requests":0}}');
INSERT INTO conversations VALUES ('c8eyt82e', 32, 'demo', 'claudecode', NULL, '', NULL, NULL, 1, 0, 1799410948647, NULL, '{"settings":{"no_grants":false},"usual_agent":"claudecode","totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', NULL);
INSERT INTO conversations VALUES ('mge67ds3', 33, 'demo', 'claudecode', NULL, 'deaf
hold unstoppable', '7ca62b48-c4d7-44a4-7e64-0665e2e3547c', NULL, 0, 1, 1799410948705, '75teqzerr9bm', '{"settings":{"no_grants":false},"usual_agent":"claudecode","turn":{"id":"nrq3u5","origin":{"bot":"telegram:4242","address":{"chat":"7000000021","group":false},"person":{"id":"7000000021","name":"User 7000000021"},"message":"73","stamp":{"at":1799410948000,"sequence":73},"received":1799410948666},"role":"member","started":1799410948705,"waited":0,"was_queued":false,"prompted":true,"compacts":false,"used_tools":true},"run":{"fingerprint":17827129968324912705,"settings":{"no_grants":false},"token_digest":"ae785327bfc08b2dc219926590ca384cccc1328f04b0783f7225fe3b1f4ace37","background":0,"irreplaceable":false,"has_had_turn":true,"has_grants":false,"takes_snapshots":true},"stopping":{"cause":"Stop","askers":[[{"bot":"telegram:4242","address":{"chat":"7000000021","group":false},"person":{"id":"7000000021","name":"User 7000000021"},"message":"74","stamp":{"at":1799410948000,"sequence":74},"received":1799410948733},""]],"deadline":1799410951735,"turn":null},"models":["default","opus","sonnet","haiku"],"totals":{"turns":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"reported_cost":0.0,"model":null,"context_percent":null}}', '{"run":{"kind":"claudecode","place":{},"lines":{"offset":1346,"skipped":0},"confirmed":2,"unconfirmed":[{"text":"{\"type\":\"control_request\",\"request_id\":\"r1\",\"request\":{\"subtype\":\"interrupt\",\"cancel_queued\":true}}"}]},"driver":{"session":"7ca62b48-c4d7-44a4-7e64-0665e2e3547c","mode":"default","running":{"prompt":"e62ed10c-149c-43fb-8c36-1d7724fae2fb","turn":{"text":"","overtaken":true,"stopping":true,"usage":{"model":"scripted","input_tokens":0,"output_tokens":0,"total_cost":null,"context_used":110,"context_size":null}},"trouble":"None"},"requests":1}}');
INSERT INTO history VALUES (1, 'wxmszb6g', 1799410945393, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (2, 'wxmszb6g', 1799410945424, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (3, 'y3x3patd', 1799410945463, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (4, 'y3x3patd', 1799410945487, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (5, 'qubgw7hy', 1799410945535, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (6, 'qubgw7hy', 1799410945554, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (7, 'jzqxs97j', 1799410945588, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (8, 'jzqxs97j', 1799410945615, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (9, 'krq4392d', 1799410945647, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (10, 'krq4392d', 1799410945660, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (11, 'frm5k6ca', 1799410945705, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (12, 'frm5k6ca', 1799410945728, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (13, 'v2v9zgs3', 1799410945760, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (14, 'v2v9zgs3', 1799410945787, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (15, 'pg6b9r8r', 1799410945823, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (16, 'pg6b9r8r', 1799410945852, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (17, 'jkbam9af', 1799410945891, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (18, 'jkbam9af', 1799410945928, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (19, 'hc7bhkyy', 1799410945970, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (20, 'hc7bhkyy', 1799410945981, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (21, 'ykyhwwdt', 1799410946035, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (22, 'ykyhwwdt', 1799410946066, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (23, 'nvz4f2nx', 1799410946096, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (24, 'nvz4f2nx', 1799410946127, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (25, 'axtgpf4z', 1799410946185, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (26, 'axtgpf4z', 1799410946211, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (27, 'f8etw5zw', 1799410946261, '"user"', 'say before the upgrade');
INSERT INTO history VALUES (28, 'f8etw5zw', 1799410946295, '"agent"', 'before the upgrade');
INSERT INTO history VALUES (29, 'zty6pqen', 1799410946342, '"user"', 'cost 0.25
say the first answer');
INSERT INTO history VALUES (30, 'zty6pqen', 1799410946378, '"agent"', 'the first answer');
INSERT INTO history VALUES (31, 'gp9jq5k7', 1799410946840, '"user"', 'say in the worktree');
INSERT INTO history VALUES (32, 'gp9jq5k7', 1799410946856, '"agent"', 'in the worktree');
INSERT INTO history VALUES (35, 'tm9nsg9k', 1799410947107, '"user"', 'run touch approved');
INSERT INTO history VALUES (36, 'gr8vpbw4', 1799410947213, '"user"', 'ask');
INSERT INTO history VALUES (37, 'cgu2bmd7', 1799410947331, '"user"', 'plan');
INSERT INTO history VALUES (38, 'ym82awng', 1799410947478, '"user"', 'limit');
INSERT INTO history VALUES (39, 'ym82awng', 1799410947510, '"bridge"', '⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.');
INSERT INTO history VALUES (40, 'cvb2mrk3', 1799410947545, '"user"', 'limit');
INSERT INTO history VALUES (41, 'cvb2mrk3', 1799410947569, '"bridge"', '⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.');
INSERT INTO history VALUES (42, 'avhrdetu', 1799410947716, '"user"', 'run touch approved');
INSERT INTO history VALUES (43, 'a7df6svx', 1799410947849, '"user"', 'run touch approved');
INSERT INTO history VALUES (44, 'p8gp29yx', 1799410947938, '"user"', 'sleep 600');
INSERT INTO history VALUES (45, 'z4w2f4dv', 1799410948035, '"user"', 'sleep 600');
INSERT INTO history VALUES (46, 'qrghx92j', 1799410948313, '"user"', 'say from the web');
INSERT INTO history VALUES (47, 'qrghx92j', 1799410948327, '"agent"', 'from the web');
INSERT INTO history VALUES (48, 'vad3ktda', 1799410948443, '"user"', 'hold never
say never done');
INSERT INTO history VALUES (49, 'vad3ktda', 1799410948514, '"user"', 'say from the queue
📎 notes.txt');
INSERT INTO history VALUES (50, 'yrhrzy36', 1799410948568, '"user"', 'say an unsent answer');
INSERT INTO history VALUES (51, 'yrhrzy36', 1799410948587, '"agent"', 'an unsent answer');
INSERT INTO history VALUES (52, 'mge67ds3', 1799410948710, '"user"', 'deaf
hold unstoppable');
INSERT INTO asks VALUES ('2-9muv3f', 18, 'tm9nsg9k', NULL, 1799414547168, '{"id":"2-9muv3f","conversation":"tm9nsg9k","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000011","group":false},"person":{"id":"7000000011","name":"User 7000000011"},"message":"33","stamp":{"at":1799410947000,"sequence":33},"received":1799410947064},"kind":{"Approval":{"request":"35974da2-55da-061d-e73e-ad3133cfbe71","summary":"Bash touch approved"}},"owners_only":false,"text":"🔐 **Claude Code asks to use Bash** · `2-9muv3f`\n```sh\ntouch approved\n```\nscripted command","options":[{"label":"Allow","action":{"Choose":{"choice":"allow","kind":"AllowOnce"}}},{"label":"Deny","action":{"Choose":{"choice":"deny","kind":"Deny"}}},{"label":"Always allow Bash","action":{"Grant":{"choice":"allow","tool":"Bash"}}},{"label":"Allow all this session","action":{"Grant":{"choice":"allow","tool":null}}}],"places":[["telegram:4242",{"chat":"7000000011","group":false}]],"lapsed":false,"opened":1799410947133}');
INSERT INTO asks VALUES ('7-hnp4df', 19, 'gr8vpbw4', NULL, 1799414547282, '{"id":"7-hnp4df","conversation":"gr8vpbw4","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000012","group":false},"person":{"id":"7000000012","name":"User 7000000012"},"message":"35","stamp":{"at":1799410947000,"sequence":35},"received":1799410947176},"kind":{"Question":{"request":"d617be27-0d53-968a-0aa0-9268b35a5b0c","questions":[{"text":"Which colour?","options":[{"label":"Red","description":"The colour red"},{"label":"Blue","description":"The colour blue"}],"multiple":false,"free_text":true}],"replies":[]}},"owners_only":false,"text":"❓ **Which colour?**\n• Red: The colour red\n• Blue: The colour blue\nOr type your own answer.","options":[{"label":"Red","action":"Pick"},{"label":"Blue","action":"Pick"}],"places":[["telegram:4242",{"chat":"7000000012","group":false}]],"lapsed":false,"opened":1799410947251}');
INSERT INTO asks VALUES ('5-tfvju9', 20, 'cgu2bmd7', NULL, 1799414547407, '{"id":"5-tfvju9","conversation":"cgu2bmd7","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000013","group":false},"person":{"id":"7000000013","name":"User 7000000013"},"message":"37","stamp":{"at":1799410947000,"sequence":37},"received":1799410947292},"kind":{"Approval":{"request":"47504d4b-6fc1-a948-1ec2-d17f328162cf","summary":"plan"}},"owners_only":false,"text":"📋 **Claude Code proposes a plan** · `5-tfvju9`\n\n1. Do the scripted thing","options":[{"label":"Allow","action":{"Choose":{"choice":"allow","kind":"AllowOnce"}}},{"label":"Deny","action":{"Choose":{"choice":"deny","kind":"Deny"}}},{"label":"Allow, with all its edits","action":{"Choose":{"choice":"allow-edits","kind":"AllowEdits"}}}],"places":[["telegram:4242",{"chat":"7000000013","group":false}]],"lapsed":false,"opened":1799410947364}');
INSERT INTO asks VALUES ('5-tqq8kf', 21, 'pe5ry43h', NULL, 1799412747440, '{"id":"5-tqq8kf","conversation":"pe5ry43h","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000014","group":false},"person":{"id":"7000000014","name":"User 7000000014"},"message":"39","stamp":{"at":1799410947000,"sequence":39},"received":1799410947404},"kind":"Menu","owners_only":false,"text":"**Mode of this session**\n`default`: Asks before it changes anything\n`acceptEdits`: Edits files unasked, and asks for the rest\n`plan`: Plans, and changes nothing until you accept\n`auto`: Claude judges what needs asking\n`dontAsk`: Refuses whatever is not already allowed\n`yolo`: Does everything unasked","options":[{"label":"✓ default","action":{"Command":"/mode default"}},{"label":"acceptEdits","action":{"Command":"/mode acceptEdits"}},{"label":"plan","action":{"Command":"/mode plan"}},{"label":"auto","action":{"Command":"/mode auto"}},{"label":"dontAsk","action":{"Command":"/mode dontAsk"}},{"label":"yolo","action":{"Command":"/mode yolo"}}],"places":[["telegram:4242",{"chat":"7000000014","group":false}]],"lapsed":false,"opened":1799410947414}');
INSERT INTO asks VALUES ('2-fp98ka', 22, 'ym82awng', NULL, 1800015747517, '{"id":"2-fp98ka","conversation":"ym82awng","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000016","group":false},"person":{"id":"7000000016","name":"User 7000000016"},"message":"41","stamp":{"at":1799410947000,"sequence":41},"received":1799410947440},"kind":"Recovery","owners_only":false,"text":"⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.","options":[{"label":"Continue at 01-08 13:22 UTC","action":{"ContinueAt":1799414577000}}],"places":[["telegram:4242",{"chat":"7000000016","group":false}]],"lapsed":false,"opened":1799410947499}');
INSERT INTO asks VALUES ('6-fcd7bu', 23, 'cvb2mrk3', 'answered', 1800015747583, '{"id":"6-fcd7bu","conversation":"cvb2mrk3","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000017","group":false},"person":{"id":"7000000017","name":"User 7000000017"},"message":"43","stamp":{"at":1799410947000,"sequence":43},"received":1799410947520},"kind":"Recovery","owners_only":false,"text":"⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.","options":[{"label":"Continue at 01-08 13:22 UTC","action":{"ContinueAt":1799414577000}}],"places":[["telegram:4242",{"chat":"7000000017","group":false}]],"lapsed":false,"opened":1799410947567}');
INSERT INTO asks VALUES ('6-d4z655', 24, 'jcuyfwp6', NULL, 1800015747632, '{"id":"6-d4z655","conversation":"jcuyfwp6","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000015","group":false},"person":{"id":"7000000015","name":"User 7000000015"},"message":"47","stamp":{"at":1799407347000,"sequence":47},"received":1799410947611},"kind":"Confirmation","owners_only":false,"text":"📬 Sent while I was away, and not run yet (1):\n- 01-08 11:22 UTC: say from the backlog","options":[{"label":"Run","action":{"Run":[{"origin":{"bot":"telegram:4242","address":{"chat":"7000000015","group":false},"person":{"id":"7000000015","name":"User 7000000015"},"message":"47","stamp":{"at":1799407347000,"sequence":47},"received":1799410947611},"work":{"Confirmed":{"id":"47","text":"say from the backlog"}}}]}},{"label":"Discard","action":"Nothing"}],"places":[["telegram:4242",{"chat":"7000000015","group":false}]],"lapsed":false,"opened":1799410947618}');
INSERT INTO asks VALUES ('6-acv2jt', 25, 'avhrdetu', NULL, 1799414547767, '{"id":"6-acv2jt","conversation":"avhrdetu","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000019","group":false},"person":{"id":"7000000019","name":"User 7000000019"},"message":"51","stamp":{"at":1799410947000,"sequence":51},"received":1799410947708},"kind":{"Approval":{"request":"\"2bae0a52-873f-aa07-ce37-c7e6ce5da13e\"","summary":"Bash touch approved"}},"owners_only":false,"text":"🔐 **Codex asks to use Bash** · `6-acv2jt`\n```sh\ntouch approved\n```","options":[{"label":"Allow","action":{"Choose":{"choice":"accept","kind":"AllowOnce"}}},{"label":"Deny","action":{"Choose":{"choice":"decline","kind":"Deny"}}},{"label":"Always allow this","action":{"Choose":{"choice":"acceptForSession","kind":"AllowAlways"}}},{"label":"Deny and stop","action":{"Choose":{"choice":"cancel","kind":"DenyAndStop"}}},{"label":"Allow all this session","action":{"Grant":{"choice":"accept","tool":null}}}],"places":[["telegram:4242",{"chat":"7000000019","group":false}]],"lapsed":false,"opened":1799410947735}');
INSERT INTO asks VALUES ('5-23ep3c', 26, 'a7df6svx', NULL, 1799414547879, '{"id":"5-23ep3c","conversation":"a7df6svx","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"7000000020","group":false},"person":{"id":"7000000020","name":"User 7000000020"},"message":"55","stamp":{"at":1799410947000,"sequence":55},"received":1799410947844},"kind":{"Approval":{"request":"\"1e9889ab-1980-6034-c654-14b61f8eecd5\"","summary":"Bash touch approved"}},"owners_only":false,"text":"🔐 **Gemini CLI asks to use Bash** · `5-23ep3c`\n```sh\ntouch approved\n```","options":[{"label":"accept","action":{"Choose":{"choice":"accept","kind":"AllowOnce"}}},{"label":"decline","action":{"Choose":{"choice":"decline","kind":"Deny"}}},{"label":"always","action":{"Choose":{"choice":"always","kind":"AllowAlways"}}},{"label":"Allow all this session","action":{"Grant":{"choice":"accept","tool":null}}}],"places":[["telegram:4242",{"chat":"7000000020","group":false}]],"lapsed":false,"opened":1799410947858}');
INSERT INTO asks VALUES ('5-kfw4w7', 27, 'p8gp29yx', NULL, 1799414547965, '{"id":"5-kfw4w7","conversation":"p8gp29yx","project":"demo","requester":{"bot":"telegram:4242","address":{"chat":"-1001000000002","group":true},"person":{"id":"7000000001","name":"User 7000000001"},"message":"59","stamp":{"at":1799410947000,"sequence":59},"received":1799410947936},"kind":{"Approval":{"request":"721bf8cc-f7d5-4b64-88b7-531cb3626156","summary":"shell sleep 600"}},"owners_only":false,"text":"🔐 **Shell asks to use shell** · `5-kfw4w7`\n```sh\nsleep 600\n```","options":[{"label":"Allow","action":{"Choose":{"choice":"allow","kind":"AllowOnce"}}},{"label":"Deny","action":{"Choose":{"choice":"deny","kind":"Deny"}}},{"label":"Always allow shell","action":{"Grant":{"choice":"allow","tool":"shell"}}},{"label":"Allow all this session","action":{"Grant":{"choice":"allow","tool":null}}}],"places":[["telegram:4242",{"chat":"-1001000000002","group":true}]],"lapsed":false,"opened":1799410947937}');
INSERT INTO cards VALUES ('2-9muv3f', 'telegram:4242', '7000000011', '{"chat":"7000000011","group":false}', 1799410947156, '{"id":"34","stamp":{"at":1799410947000,"sequence":34}}');
INSERT INTO cards VALUES ('2-fp98ka', 'telegram:4242', '7000000016', '{"chat":"7000000016","group":false}', 1799410947513, '{"id":"42","stamp":{"at":1799410947000,"sequence":42}}');
INSERT INTO cards VALUES ('5-23ep3c', 'telegram:4242', '7000000020', '{"chat":"7000000020","group":false}', 1799410947867, '{"id":"56","stamp":{"at":1799410947000,"sequence":56}}');
INSERT INTO cards VALUES ('5-kfw4w7', 'telegram:4242', '-1001000000002', '{"chat":"-1001000000002","group":true}', 1799410947960, '{"id":"61","stamp":{"at":1799410947000,"sequence":61}}');
INSERT INTO cards VALUES ('5-tfvju9', 'telegram:4242', '7000000013', '{"chat":"7000000013","group":false}', 1799410947396, '{"id":"38","stamp":{"at":1799410947000,"sequence":38}}');
INSERT INTO cards VALUES ('5-tqq8kf', 'telegram:4242', '7000000014', '{"chat":"7000000014","group":false}', 1799410947435, '{"id":"40","stamp":{"at":1799410947000,"sequence":40}}');
INSERT INTO cards VALUES ('6-acv2jt', 'telegram:4242', '7000000019', '{"chat":"7000000019","group":false}', 1799410947760, '{"id":"52","stamp":{"at":1799410947000,"sequence":52}}');
INSERT INTO cards VALUES ('6-d4z655', 'telegram:4242', '7000000015', '{"chat":"7000000015","group":false}', 1799410947622, '{"id":"48","stamp":{"at":1799410947000,"sequence":48}}');
INSERT INTO cards VALUES ('6-fcd7bu', 'telegram:4242', '7000000017', '{"chat":"7000000017","group":false}', 1799410947576, '{"id":"44","stamp":{"at":1799410947000,"sequence":44}}');
INSERT INTO cards VALUES ('7-hnp4df', 'telegram:4242', '7000000012', '{"chat":"7000000012","group":false}', 1799410947265, '{"id":"36","stamp":{"at":1799410947000,"sequence":36}}');
INSERT INTO outbox VALUES (50, 'telegram:4242', '7000000018', '{"chat":"7000000018","group":false}', 1799410948587, 0, 0, 'HTTP 502 <html>502 Bad Gateway</html>', '{"seed":14466781434949274230,"content":{"Text":{"purpose":"answer","lang":"en","markdown":"an unsent answer","footer":"scripted · 0% of context","conversation":"yrhrzy36"}}}');
INSERT INTO outbox VALUES (51, 'telegram:4242', '7000000018', '{"chat":"7000000018","group":false}', 1799410948632, 0, 0, NULL, '{"seed":5529359772141694765,"content":{"File":{"upload":{"key":"3x7j9ygqtpdtgs3f93ka","kind":"file","name":"report.txt","mime":"text/plain","size":15,"path":"@ROOT@/data/outbox/3x7j9ygqtpdtgs3f93ka"},"source":"@ROOT@/work/report.txt","project":"demo","sender":"telegram:7000000018","lang":"en","conversation":"yrhrzy36"}}}');
INSERT INTO sent VALUES ('discord:900000000000000001', '200000000000000002', '1591069568569180163', 'v2v9zgs3', 'before the upgrade', 1799410945789);
INSERT INTO sent VALUES ('feishu:cli_0123456789abcdef', 'oc_00000000000000000000000000000002', 'om_5', 'y3x3patd', 'before the upgrade', 1799410945491);
INSERT INTO sent VALUES ('googlechat:demo.chat', 'spaces/direct2', 'spaces/direct2/messages/4', 'f8etw5zw', 'before the upgrade', 1799410946297);
INSERT INTO sent VALUES ('line:1ec1a1fe', 'U00000000000000000000000000000002', '2', 'ykyhwwdt', 'before the upgrade', 1799410946068);
INSERT INTO sent VALUES ('matrix:@tether:sim.test', '!private2:sim.test', '$event2', 'pg6b9r8r', 'before the upgrade', 1799410945857);
INSERT INTO sent VALUES ('mattermost:0b99c7ff', 'direct00000000000000000002', 'post0000000000000000000003', 'jkbam9af', 'before the upgrade', 1799410945936);
INSERT INTO sent VALUES ('qq:@qq_bot_name@', '2200000002', '-3', 'krq4392d', 'before the upgrade', 1799410945662);
INSERT INTO sent VALUES ('slack:A0SIM', 'D00000002', '1799410945.739004', 'frm5k6ca', 'before the upgrade', 1799410945734);
INSERT INTO sent VALUES ('teams:7f3c9a10-52be-4d1e-9c55-0a1b2c3d4e5f', 'a:00000000-0000-4000-8000-000000000002', '3', 'axtgpf4z', 'before the upgrade', 1799410946212);
INSERT INTO sent VALUES ('telegram:4242', '-1001000000001', '26', 'gp9jq5k7', 'in the worktree', 1799410946857);
INSERT INTO sent VALUES ('telegram:4242', '-1001000000002', '61', 'p8gp29yx', '🔐 **Shell asks to use shell** · `5-kfw4w7`
```sh
sleep 600
```', 1799410947960);
INSERT INTO sent VALUES ('telegram:4242', '7000000001', '4', 'zty6pqen', 'the first answer', 1799410946395);
INSERT INTO sent VALUES ('telegram:4242', '7000000002', '2', 'wxmszb6g', 'before the upgrade', 1799410945428);
INSERT INTO sent VALUES ('telegram:4242', '7000000011', '34', 'tm9nsg9k', '🔐 **Claude Code asks to use Bash** · `2-9muv3f`
```sh
touch approved
```
scripted command', 1799410947156);
INSERT INTO sent VALUES ('telegram:4242', '7000000012', '36', 'gr8vpbw4', '❓ **Which colour?**
• Red: The colour red
• Blue: The colour blue
Or type your own answer.', 1799410947265);
INSERT INTO sent VALUES ('telegram:4242', '7000000013', '38', 'cgu2bmd7', '📋 **Claude Code proposes a plan** · `5-tfvju9`

1. Do the scripted thing', 1799410947396);
INSERT INTO sent VALUES ('telegram:4242', '7000000014', '40', 'pe5ry43h', '**Mode of this session**
`default`: Asks before it changes anything
`acceptEdits`: Edits files unasked, and asks for the rest
`plan`: Plans, and changes nothing until you accept
`auto`: Claude judges what needs asking
`dontAsk`: Refuses whatever is not already allowed
`yolo`: Does everything unasked', 1799410947435);
INSERT INTO sent VALUES ('telegram:4242', '7000000015', '48', 'jcuyfwp6', '📬 Sent while I was away, and not run yet (1):
- 01-08 11:22 UTC: say from the backlog', 1799410947622);
INSERT INTO sent VALUES ('telegram:4242', '7000000016', '42', 'ym82awng', '⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.', 1799410947513);
INSERT INTO sent VALUES ('telegram:4242', '7000000017', '44', 'cvb2mrk3', '⚠️ Claude Code has reached its usage limit, so the turn was cut off. It resets at 01-08 13:22 UTC.', 1799410947576);
INSERT INTO sent VALUES ('telegram:4242', '7000000019', '52', 'avhrdetu', '🔐 **Codex asks to use Bash** · `6-acv2jt`
```sh
touch approved
```', 1799410947760);
INSERT INTO sent VALUES ('telegram:4242', '7000000020', '56', 'a7df6svx', '🔐 **Gemini CLI asks to use Bash** · `5-23ep3c`
```sh
touch approved
```', 1799410947867);
INSERT INTO sent VALUES ('weixin:e8dd9dd7', 'o9cq00000002@im.wechat', '9223497859325791002', 'qubgw7hy', 'before the upgrade', 1799410945556);
INSERT INTO sent VALUES ('whatsapp:106540352242922', 'US.1349120865', 'wamid.2', 'nvz4f2nx', 'before the upgrade', 1799410946133);
INSERT INTO pairings VALUES ('telegram:4242', '7000000003', '', 'User 7000000003', '"member"', 1799410948035);
INSERT INTO pairing_codes VALUES ('1e8f1184ad8703dd78092f3e9c568ce67c7a731e7b70de73aa965c1f77fbe869', NULL, '"member"', 1799411548356);
INSERT INTO audit VALUES (1, 1799410946446, 'demo', 'telegram:7000000001', 'approval', 'Bash allowed in zty6pqen');
INSERT INTO audit VALUES (2, 1799410946610, 'demo', 'telegram:7000000001', 'job.add', '{"id":"7a68e7e6","project":"demo","platform":"telegram","chat":"7000000001","created_by":"telegram:7000000001","description":"","enabled":true,"awaits_approval":false,"silent":false,"mute":false,"timeout_mins":30,"session_mode":"reuse","next_run":"2027-01-08T13:22:26+00:00","last_run":null,"last_error":null,"cron_expr":"@every 1h","prompt":"say from the job"}');
INSERT INTO audit VALUES (3, 1799410946656, 'demo', 'telegram:7000000001', 'job.add', '{"id":"3244f8d9","project":"demo","platform":"telegram","chat":"7000000001","created_by":"telegram:7000000001","description":"","enabled":true,"awaits_approval":false,"silent":false,"mute":false,"timeout_mins":30,"session_mode":"reuse","next_run":"2027-01-08T14:22:26+00:00","last_run":null,"last_error":null,"cron_expr":"@every 2h","exec":"echo from the shell job"}');
INSERT INTO audit VALUES (4, 1799410946687, 'demo', 'telegram:7000000001', 'job.add', '{"id":"1f0e722e","project":"demo","platform":"telegram","chat":"7000000001","created_by":"telegram:7000000001","description":"","enabled":true,"awaits_approval":false,"silent":false,"mute":false,"timeout_mins":30,"session_mode":"reuse","next_run":"2027-01-08T12:52:26+00:00","last_run":null,"last_error":null,"scheduled_at":"2027-01-08T12:52:26+00:00","prompt":"say from the timer"}');
INSERT INTO audit VALUES (5, 1799410948047, NULL, 'telegram:7000000003', 'pairing', 'paired 7000000003 on telegram:4242 as Member');
INSERT INTO audit VALUES (6, 1799410948116, NULL, 'cli', 'add device', 'laptop (22a9d979)');
INSERT INTO audit VALUES (7, 1799410948194, NULL, 'cli', 'add device', 'lost (8bfd07c2)');
INSERT INTO audit VALUES (8, 1799410948274, NULL, 'cli', 'revoke device', 'lost (8bfd07c2)');
INSERT INTO audit VALUES (9, 1799410948647, 'demo', 'telegram:7000000001', 'command', '/shell sleep 600');
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'dingtalk:015200000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'discord:100000000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'feishu:ou_00000000000000000000000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'googlechat:users/100000000000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'line:U00000000000000000000000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'matrix:@user2:sim.test', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'mattermost:user0000000000000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'qq:2200000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'slack:U00000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'teams:00000000-0000-4000-8000-000000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000001', 2, 0.25);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000002', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000016', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000017', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000018', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'telegram:7000000022', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'web:22a9d979', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'wecom:Person2', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'weixin:o9cq00000002@im.wechat', 1, 0.0);
INSERT INTO usage VALUES ('2027-01-08', 'demo', 'whatsapp:US.1349120865', 1, 0.0);
INSERT INTO jobs VALUES ('7a68e7e6', 'telegram:4242 7000000001', 1799414546607, 0, '{"id":"7a68e7e6","chat":15,"origin":{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":17},"received":1799410946601},"project":"demo","lang":"en","when":{"Cron":"@every 1h"},"action":{"Prompt":"say from the job"},"settings":{"description":"","fresh_session":false,"timeout_mins":30,"silent":false,"mute":false,"paused":false},"state":{"next":1799414546607,"last_run":null,"last_error":null,"failures":0,"skipping":false,"running":false}}');
INSERT INTO jobs VALUES ('3244f8d9', 'telegram:4242 7000000001', 1799418146640, 0, '{"id":"3244f8d9","chat":15,"origin":{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":19},"received":1799410946634},"project":"demo","lang":"en","when":{"Cron":"@every 2h"},"action":{"Shell":{"line":"echo from the shell job","approval":{"Owner":{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":19},"received":1799410946634}}}},"settings":{"description":"","fresh_session":false,"timeout_mins":30,"silent":false,"mute":false,"paused":false},"state":{"next":1799418146640,"last_run":null,"last_error":null,"failures":0,"skipping":false,"running":false}}');
INSERT INTO jobs VALUES ('1f0e722e', 'telegram:4242 7000000001', 1799412746684, 0, '{"id":"1f0e722e","chat":15,"origin":{"bot":"telegram:4242","address":{"chat":"7000000001","group":false},"person":{"id":"7000000001","name":"User 7000000001"},"message":null,"stamp":{"at":1799410946000,"sequence":21},"received":1799410946674},"project":"demo","lang":"en","when":{"Once":1799412746684},"action":{"Prompt":"say from the timer"},"settings":{"description":"","fresh_session":false,"timeout_mins":30,"silent":false,"mute":false,"paused":false},"state":{"next":1799412746684,"last_run":null,"last_error":null,"failures":0,"skipping":false,"running":false}}');
PRAGMA user_version = 1;
COMMIT;
