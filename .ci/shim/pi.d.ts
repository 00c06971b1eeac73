// The parts of pi's extension API that the extension uses. pi's own declarations come with 171 MB of it.

type PiContent = { type: string; text?: string };
type PiInput = { text: string; source: string; images?: PiContent[] };
type PiMessage = { customType: string; content: string; display: boolean };
type PiReserve = { reserveTokens?: number };

interface PiContext {
  mode: string;
  hasUI: boolean;
  model?: { provider: string; id: string };
  sessionManager: {
    getSessionId(): string;
    getSessionFile(): string | undefined;
    getHeader(): { parentSession?: string } | null;
    appendCompaction(summary: string, ...rest: unknown[]): string;
  };
  ui: {
    notify(text: string, level?: 'info' | 'warning'): void;
    select(title: string, options: string[], more: { signal: AbortSignal }): Promise<string | undefined>;
    getEditorText(): string;
    onTerminalInput(handler: (key: string) => { consume: boolean } | undefined): () => void;
  };
  isIdle(): boolean;
  hasPendingMessages(): boolean;
  getContextUsage(): { tokens: number | null; contextWindow: number } | undefined;
  compact(options: {
    customInstructions?: string;
    onComplete(result: unknown): void;
    onError(error: Error): void;
  }): void;
  abort(): void;
}

interface PiEvents {
  session_start: object;
  session_shutdown: object;
  input: PiInput;
  before_agent_start: object;
  agent_start: object;
  turn_start: object;
  tool_execution_end: object;
  agent_settled: { aborted: boolean };
  model_select: object;
  session_before_compact: { reason: 'manual' | 'threshold' | 'overflow' };
  session_compact: object;
}

interface Pi {
  events: { on(channel: string, handler: (data: unknown) => void): void };
  on<K extends keyof PiEvents>(name: K, handler: (event: PiEvents[K], ctx: PiContext) => unknown): void;
  getSettings(): {
    compaction?: PiReserve & { enabled?: boolean; modelOverrides?: Record<string, PiReserve> };
  };
  registerTool(tool: {
    name: string;
    label: string;
    description: string;
    parameters: object;
    execute(id: string, args: { note?: unknown }): Promise<{ content: PiContent[] }>;
  }): void;
  registerCommand(name: string, command: { description: string; handler(text: string): Promise<void> }): void;
  sendMessage(message: PiMessage, options: { triggerTurn: boolean }): void;
  sendUserMessage(content: PiContent[], options: object): void;
}
