// The shapes of the API in docs/api.md, for the type checker. No browser loads this file.

type Child = Node | string | false | null | undefined | Child[];
type Tree = string | { tag: string; class?: string; value?: string; children?: Tree[] };
type TurnState = "idle" | "working" | "asking";

/** Fills `page`, and lets go of what it holds once `signal` aborts. */
type View = (page: HTMLElement, query: URLSearchParams, signal: AbortSignal) => Promise<void>;

/** Where files and terminals are: `{project}` or `{session}`. */
type Place = Record<string, string>;

interface Project {
  name: string;
  work_dir: string;
  agents: { name: string; title: string; modes: string[] }[];
}

interface Session {
  id: string;
  project: string;
  agent: string;
  title: string;
  chat: string;
  remote: boolean;
  waiting_for_slot: boolean;
  state: TurnState;
  updated: number;
}

interface Entry {
  id: number;
  at: number;
  speaker: "user" | "agent" | "tool" | "bridge";
  kind: "user_message" | "agent_text" | "reasoning" | "tool_call" | "request" | "file" | "notice";
  text: string;
  tool?: ToolCall;
  nodes?: Tree[];
}

interface ToolCall {
  parent_call_id: string | null;
  name: string;
  summary: string;
  status: "running" | "completed" | "failed" | "stopped" | "unfinished" | "unknown";
  result: string | null;
}

interface Ask {
  id: string;
  nodes: Tree[];
  buttons: { label: string; data: string; style: string }[];
  free_text: boolean;
}

interface Attachment {
  id: string;
  name: string;
  from: "user" | "agent";
  size: number;
  at: number;
  picture: boolean;
}

interface Draft {
  revision: number;
  nodes: Tree[];
  doing:
    | { type: "thinking" | "compacting" }
    | { type: "tool"; name: string; summary: string }
    | { type: "retrying"; reason: string }
    | null;
  todos: { text: string; state: "pending" | "active" | "done" }[];
}

interface Transcript {
  session: Session;
  entries: Entry[];
  more: boolean;
  asks: Ask[];
  attachments: Attachment[];
  draft: Draft;
}

type News =
  | { type: "refresh" | "outbox" }
  | { type: "link"; up: boolean }
  | { type: "changed"; session: string; state: TurnState }
  | { type: "draft"; session: string; draft: Draft };

interface Unsent {
  id: string;
  session: string;
  text: string;
  attachments: string[];
  written: number;
  /** Why the daemon refused it. It then waits for the person. */
  refusal?: string;
}

interface Device {
  id: string;
  name: string;
  paired: number;
  last_seen: number;
}

interface Day {
  day: string;
  turns: number;
  cost: number;
}

interface Status {
  parts: {
    name: string;
    state: "starting" | "up" | "retrying" | "down";
    reason: string | null;
    last_traffic: number | null;
  }[];
  agents: Session[];
  max_live: number;
  waiting_turns: number;
  open_requests: number;
  outbox: {
    bot: string;
    chat: string;
    failed: boolean;
    count: number;
    oldest: number;
    reason: string | null;
  }[];
  schedules: { id: string; description: string; next: number | null; last_error: string | null }[];
  restarts: { actor: string; at: number; reason: string }[];
  days: Day[];
}

interface Listing {
  entries: { name: string; folder: boolean; size: number }[];
  cut: boolean;
}

type FileView = { size: number } & (
  { kind: "text"; lines: Tree[][]; cut: boolean } | { kind: "picture" | "binary" }
);

interface Found {
  files: { path: string; lines: { number: number; text: string }[] }[];
  cut: boolean;
}

interface Change {
  path: string;
  untracked: boolean;
  added: number | null;
  removed: number | null;
}

type Ink = number | [number, number, number];

interface Run {
  text: string;
  fg?: Ink;
  bg?: Ink;
  marks?: string[];
}

interface Frame {
  type: "frame";
  height: number;
  rows: [number, Run[]][];
  application_cursor: boolean;
  bracketed_paste: boolean;
  alternate_screen: boolean;
}

declare const trustedTypes:
  | {
      createPolicy(
        name: string,
        rules: { createScriptURL(): string },
      ): { createScriptURL(url: string): string };
    }
  | undefined;
