// The parts of Claude Code's function hooks that the plugin uses. It writes its own declarations only at run time.

type Token = { token: unknown };
type Piece =
  { stream: 'stdout' | 'stderr'; text: string } | { exit: { code: number | null; signal: string | null } };
type ToolCall = {
  tool: string;
  agentId?: string;
  note?: unknown;
  taskId?: string;
  subject?: string;
  status?: string;
};
type ToolResult = {
  task?: { id: string; subject: string };
  success?: boolean;
  newTodos?: { content: string; status: string }[];
};
type CompactEvent = { trigger: string; agentId?: string; instructions?: string };
type CompactResult = { skip?: string };

/** The calls on `$` that the plugin's other files use. */
interface Claude {
  interactive: boolean;
  after(ms: number, job: () => void): { cancel(): void };
  log(text: string): void;
  ask(question: string, more: { header: string; options: string[] }): Promise<string>;
  compact(args: string): Promise<unknown>;
  append(text: string): Promise<unknown>;
  model(): Promise<string>;
  usage(more?: { breakdown: 'summary' }): Promise<{
    context: { tokens?: number; window: number; breakdown?: { autoCompactThreshold?: number } };
  }>;
  process: {
    open(args: { argv: string[] }): Promise<Token>;
    send(args: Token & { text: string }): Promise<void>;
    read(args: Token): Promise<Piece>;
    end(args: Token): Promise<void>;
    signal(args: Token & { signal: 'SIGKILL'; to: 'child' }): Promise<void>;
    close(args: Token): Promise<void>;
  };
}

interface Dollar {
  clock: Pick<Claude, 'after'>;
  command: {
    register(command: { name: string; description: string; immediate: true }): Promise<unknown>;
    run(command: { command: string; args: string }): Promise<unknown>;
  };
  env: { get(name: string): Promise<string | undefined> };
  fs: { read(path: string): Promise<string> };
  plugin: { root: string };
  process: Claude['process'];
  session: Pick<Claude, 'model' | 'usage'> & { id(): Promise<string>; append(row: object): Promise<unknown> };
  tool: {
    register(tool: {
      name: string;
      description: string;
      inputSchema: object;
      isDeferred: boolean;
    }): Promise<unknown>;
  };
  ui: Pick<Claude, 'log' | 'ask'>;
}

/** Each event's input and result. */
interface ClaudeEvents {
  'session.start': [{ isInteractive: boolean }, object];
  'session.end': [object, object];
  'session.compact': [CompactEvent, CompactResult];
  'turn.start': [{ agentId?: string }, object];
  'turn.complete': [{ agentId?: string; isAborted: boolean }, object];
  'tool.call': [ToolCall, { result?: ToolResult }];
  'classic.Stop': [{ background_tasks?: { description: string }[] }, object];
  'command.run': [{ command: string; args: string }, object];
}

type ClaudeHook<K extends keyof ClaudeEvents> = (
  $: Dollar,
  e: ClaudeEvents[K][0],
  next: (e: ClaudeEvents[K][0]) => Promise<ClaudeEvents[K][1]>,
) => unknown;

interface ClaudeOn {
  <K extends keyof ClaudeEvents>(name: K, hook: ClaudeHook<K>): void;
  <K extends keyof ClaudeEvents>(name: K, matcher: object, hook: ClaudeHook<K>): void;
}
