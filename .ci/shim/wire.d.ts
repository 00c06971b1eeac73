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

interface Child {
  write(text: string): void;
  /** Close its input, and wait for it to exit. */
  end(): Promise<unknown>;
  kill(): void;
}

interface ChildListeners {
  stdout(text: string): void;
  stderr(text: string): void;
  exited(code: number | null, signal: string | null): void;
  /** It could not be started. */
  failed(error: unknown): void;
}

/** What the supervisor needs of the place that it runs in. */
interface Platform {
  installed: Installed | undefined;
  /** Gives a function that calls the job off. */
  after(ms: number, job: () => void): () => void;
  spawn(argv: string[], on: ChildListeners): Child;
}

interface EngineOptions {
  /** The host's name, as the user knows it. */
  host: string;
  /** Added to the installed command. */
  args: string[];
  /** Called when `up` changes. */
  changed(): void;
  log?: (problem: unknown) => void;
}

type Wire = import('../../adapters/shim/supervisor.mjs').Supervisor;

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
