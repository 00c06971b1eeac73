// The parts of DSH's API and of the wire that the plugin uses. DSH's wheels carry no declarations.

// The wire

type Language = 'en' | 'zh';
type Message = { type: string; [field: string]: unknown };

interface Ask {
  type: 'ask';
  ticket: number;
  header: string;
  text: string;
  detail: string;
  yes_label: string;
  later_label: string;
}

type Action =
  | Ask
  | { type: 'warn'; text: string; notice: string }
  | { type: 'report'; kind: string; text: string }
  | { type: 'reply'; ok: boolean; status?: string; reason?: string; text: string }
  | { type: 'compact' | 'withdraw' | 'abort'; ticket: number };

interface Reply {
  error?: string;
  state: string;
  actions: Action[];
  wake_at: number | null;
  snapshot?: object;
  status?: { language?: Language };
  text?: string;
}

// DSH

interface ChatMessage {
  id: string;
  role: 'user';
  content: { type: 'text'; text: string }[];
  source: { kind: string };
}

interface Route {
  provider: string;
  model: string;
  contextWindow?: number;
  maxTokens?: number;
}

type SessionEvent =
  | { type: 'compaction/end'; data: { error?: string } }
  | { type: 'model/selection'; data: { provider: string; model: string } }
  | { type: 'assistant/message'; data: { message: ChatMessage; usage?: { outputTokens: number } } }
  | { type: 'compaction/summary'; data: object }
  | { type: 'request/header'; data: object };

interface Session {
  id: string;
  seq: number;
  header: { parentSession?: string; origin?: string };
  eventAt(seq: number): SessionEvent;
  requestHeader(): { config: Route } | undefined;
  requestContext(): { contextWindow?: number } | undefined;
}

interface Compactable {
  id: string;
  session: Session;
  options: object;
  runMaintenance<T>(job: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

interface Agent extends Compactable {
  ctx: Context;
  status: 'idle' | 'running';
  inbox: {
    nextTurn: ChatMessage[];
    nextStep: ChatMessage[];
    splice(target: 'next-turn', start: number, count: number, inserted: ChatMessage[]): ChatMessage[];
  };
  followup(message: ChatMessage): void;
}

type Step = { agent: Agent; step: number; messages: ChatMessage[] };
type Decision = { kind: 'enter'; messages: ChatMessage[] } | { kind: 'reject' };
type CommandResult = { kind: 'success' | 'error'; text: string };
type HostError = { code?: string; message?: string; cause?: { message?: string } };

interface CompactionPolicy {
  thresholdRatio?: number;
  headroomTokens?: number;
  retainRatio?: number;
  retainTokens?: number;
}

interface Compaction {
  config?: CompactionPolicy & {
    auto?: boolean;
    modelPolicies?: (CompactionPolicy & { provider: string; model: string })[];
  };
  compactNow(agent: Compactable, signal: AbortSignal): Promise<object | null>;
}

interface Job {
  label: string;
  status: string;
  owner?: string;
}

interface Services {
  agentPresets: { serviceFor(agent: Agent, name: 'compaction'): Compaction | undefined };
  compaction: Compaction;
  commands: {
    execute(agent: Agent, line: string, attachments: [], signal: AbortSignal): Promise<unknown>;
    register(command: {
      name: string;
      description: string;
      input: { hint: string };
      handler(call: {
        agent: Agent;
        rawInput: string;
        signal: AbortSignal;
      }): CommandResult | Promise<CommandResult>;
    }): void;
  };
  goals: { get(agent: Agent): { objective: string; phase: string; activation: string } | undefined };
  jobs: {
    list(owner: string | Agent): Job[];
    events?: {
      subscribe(filter: { owners: 'all' }, listener: (event: { type: string; job: Job }) => void): void;
    };
    onJobsChanged?(listener: (owner?: Agent) => void): void;
  };
  llm: {
    resolveModelInfo(
      provider: string,
      model: string,
    ): Promise<{ context?: { contextWindow: number }; defaultMaxTokens?: number }>;
  };
  sessionProjections: {
    stateOf(session: Session, key: 'todos'): { content: string; status: string }[] | null | undefined;
    stateOf(
      session: Session,
      key: 'contextPressure',
    ): { pressureTokens?: number; sampledSurfaceTokens?: number; surfaceTokens?: number } | undefined;
    stateOf(session: Session, key: 'subagent'): { identity?: { label?: string } } | undefined;
  };
  tokenMeter: {
    measure(session: Session): { totalTokens: number };
    estimateMessage(message: ChatMessage): number;
  };
  userQuestions: {
    ask(request: {
      agent: Agent;
      signal: AbortSignal;
      questions: object[];
    }): Promise<{ answers: { selected: string[]; custom?: string }[] }>;
  };
}

interface Listeners {
  'agent/status'(payload: { agent: Agent }): void;
  'agent/disposed'(payload: { agent: Agent }): void;
  'agent/pre-step'(step: Step, next: () => Promise<Decision>): Promise<Decision>;
  'agent/turn-stopping'(payload: { signal: AbortSignal }): Promise<void>;
  'goal/changed'(payload: { agent: Agent }): void;
  'session/event'(session: Session, event: SessionEvent): void;
}

interface Context {
  agents: { list(): Agent[] };
  tools: {
    register(tool: {
      name: string;
      description: string;
      parameters: object;
      output: { schema: object; render(args: object, value: object): object[] };
      execute(args: object, call: { agent: Agent }): Promise<object>;
    }): void;
  };
  get<K extends keyof Services>(name: K): Services[K] | undefined;
  inject<K extends keyof Services>(names: K[], plugin: (ctx: Pick<Services, K>) => void): void;
  on<K extends keyof Listeners>(name: K, listener: Listeners[K]): () => void;
  effect(setUp: () => () => unknown): void;
}
