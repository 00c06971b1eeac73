// The wire, and what adapters/shim expects of a host.

type Language = 'en' | 'zh';
type Message = { type: string; [field: string]: unknown };
type Answer = 'yes' | 'later' | 'nobody';
type Outcome = { outcome: string; tokens?: number; detail?: string };

interface Ask {
  type: 'ask';
  ticket: number;
  header: string;
  text: string;
  detail: string;
  saving: string;
  task_lines: string[];
  yes_label: string;
  later_label: string;
}

type Compact = { type: 'compact'; ticket: number; reason: string; note?: string; text?: string };

type Action =
  | Ask
  | Compact
  | { type: 'warn'; text: string; notice: string }
  | { type: 'report'; kind: string; text: string }
  | { type: 'reply'; ok: boolean; status?: string; reason?: string; text: string }
  | { type: 'withdraw' | 'abort'; ticket: number; text?: string };

interface Reply {
  error?: string;
  state: string;
  actions: Action[];
  wake_at: number | null;
  over: boolean;
  due: boolean;
  veto: boolean;
  threshold?: number | null;
  cap?: { tokens: number; above: number } | null;
  ok?: boolean;
  text?: string;
  status?: Record<string, unknown>;
  language?: Language;
}

/** engine.json */
interface Installed {
  command: string[];
  version: string;
  texts: Record<Language, Record<string, string>>;
}

/** An engine, on pipes or on a socket. */
interface Wire {
  up: boolean;
  outage: { text: string } | undefined;
  started: Promise<unknown>;
  send(request: Message): Promise<Reply | undefined>;
  schedule(at: number, job: () => void): () => void;
  say(key: string, values?: Record<string, string>): string;
  log: (problem: unknown) => void;
}

interface LinkHost {
  /** The conversation that this one is a branch of. */
  parent?: string;
  subagent?: boolean;
  busy(): boolean;
  /** The `tasks` and `usage` events, as things stand. */
  readings(): Message[] | Promise<Message[]>;
  /** With no action, the text is an outage. */
  show(text: string, action?: Action): void;
  ask(question: Ask, signal: AbortSignal): Promise<Answer>;
  compact(action: Compact, signal: AbortSignal): Promise<Outcome>;
}
