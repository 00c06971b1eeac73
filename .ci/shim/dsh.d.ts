// The parts of DSH's API that the plugin uses. DSH's wheels carry no declarations.

interface ChatMessage {
  id: string;
  role: 'user';
  content: { type: 'text'; text: string }[];
  source: { kind: string; summary?: string };
}

interface Route {
  provider: string;
  model: string;
  contextWindow?: number;
  maxTokens?: number;
}

type Todo = { content: string; status: string };
type TurnEnd = { kind: string; reason?: { kind: string } };
type Measurement = { totalTokens: number; nodes: { seq: number; tokens: number }[] };

type SessionEvent =
  | { type: 'turn/end'; data: { reason: TurnEnd } }
  | { type: 'command/run' | 'command/done'; data: { commandId: string; text?: string } }
  | { type: 'todo/write'; data: { todos: Todo[] } }
  | { type: 'compaction/end'; data: { error?: string } }
  | { type: 'model/selection'; data: { provider: string; model: string } }
  | { type: 'assistant/message'; data: { message: ChatMessage; usage?: { outputTokens: number } } }
  | { type: 'compaction/summary'; data: object }
  | { type: 'request/header' | 'system/message' | 'tool/result'; data: object };

interface Session {
  id: string;
  seq: number;
  header: { parentSession?: string; origin?: string };
  append(type: 'todo/write', data: { todos: Todo[] }): void;
  eventAt(seq: number): SessionEvent;
  requestHeader(): { config: Route } | undefined;
  requestContext(): { contextWindow?: number } | undefined;
}

interface Agent {
  id: string;
  session: Session;
  runMaintenance<T>(job: (signal: AbortSignal) => Promise<T>): Promise<T>;
  ctx: Context;
  status: 'idle' | 'running';
  inbox: {
    nextTurn: ChatMessage[];
    nextStep: ChatMessage[];
    remove(id: string): void;
    claim(target: 'next-turn', turn: number): ChatMessage[];
    splice(
      target: 'next-turn' | 'next-step',
      start: number,
      count: number,
      inserted: ChatMessage[],
    ): ChatMessage[];
  };
  followup(message: ChatMessage): void;
}

type Step = { agent: Agent; turn: number; step: number; signal: AbortSignal; messages: ChatMessage[] };
type Decision = { kind: 'enter'; messages: ChatMessage[] } | { kind: 'reject' };
type CommandResult = { kind: 'success' | 'error'; text: string };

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
  compactRegion(start: number, end: number, agent: Agent, signal: AbortSignal): Promise<object>;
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
    }): () => void;
  };
  connection: {
    fetch?: {
      register(route: {
        path: string;
        methods: string[];
        requestBody: 'buffered';
        fetch(request: Request): Promise<Response>;
      }): void;
    };
  };
  headlessStartup: object;
  profileContext: { home: string };
  settings: { describe?(): { ns: string; value?: { preference?: string } }[] };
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
    stateOf(session: Session, key: 'todos'): Todo[] | null | undefined;
    stateOf(
      session: Session,
      key: 'contextPressure',
    ): { pressureTokens?: number; sampledSurfaceTokens?: number; surfaceTokens?: number } | undefined;
    stateOf(session: Session, key: 'subagent'): { identity?: { label?: string } } | undefined;
  };
  tokenMeter: {
    measure(session: Session): Measurement;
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
  'agent/request'(payload: { agent: Agent }, next: () => Promise<Route>): Promise<Route>;
  'agent/inbox/inserted'(payload: { agent: Agent; message: ChatMessage }): void;
  'agent/inbox/discarded'(payload: { message: ChatMessage }): void;
  'llm/stream'(
    request: { purpose?: string; sessionId?: string; messages: ChatMessage[] },
    next: () => unknown,
  ): unknown;
  'loader/volatile-update'(): void;
  'settings/document-updated'(ns: string): void;
  'goal/changed'(payload: { agent: Agent }): void;
  'session/event'(session: Session, event: SessionEvent): void;
}

interface Context {
  agents: { list(): Agent[]; get(id: string): Agent | undefined };
  tools: {
    register(tool: {
      name: string;
      description: string;
      parameters: object;
      output: { schema: object; render(args: object, value: object): object[] };
      execute(args: { note?: unknown }, call: { agent: Agent }): Promise<object>;
    }): void;
  };
  get<K extends keyof Services>(name: K): Services[K] | undefined;
  inject<K extends keyof Services>(names: K[], plugin: (ctx: Pick<Services, K>) => void): void;
  on<K extends keyof Listeners>(name: K, listener: Listeners[K], options?: { prepend: boolean }): () => void;
  plugin(plugin: object, config: object): { dispose(): Promise<void> };
  effect(setUp: () => () => unknown): void;
}

interface Schema {
  min(least: number): Schema;
  max(most: number): Schema;
  step(size: number): Schema;
  volatile?(): Schema;
}

declare module '@deepseek-ai/schemastery' {
  const z: Record<'object' | 'number' | 'boolean' | 'union', (of?: object) => Schema>;
  export default z;
}

// Between page.mjs and client.js

type Status = { tokens: number | null; window: number; threshold: number; headline: string };
type View = { status?: Status; answer?: string };
type PageRequest = { session?: string; language?: string; ticket?: number; answer?: string };
type PageReply = View & { question?: Ask; texts: Record<string, string> };

// DSH's web page

type Slot = { name: string; [option: string]: unknown };
type Field = { field: string };

interface FormModel {
  actions(): {
    edit(field: string, text: string): void;
    resetField(field: string): void;
    save(): void;
    discard(): void;
  };
  bind(read: () => object): object;
  dispose(): void;
  field(field: string): object;
  shell(): object;
}

interface ClientContext {
  configForms: { get(row: string): object };
  locale: { getSnapshot(): { active: string } };
  slots: {
    inject(name: string, fill: () => unknown): void;
    register(slot: Slot, component: unknown): unknown;
  };
  effect(setUp: () => () => unknown): void;
  inject(names: string[], plugin: (ctx: ClientContext) => void): void;
}

interface ClientModules {
  react: {
    createElement(type: unknown, props: object | null, ...children: unknown[]): unknown;
    useEffect(effect: () => () => void, when: unknown[]): void;
    useState<T>(first: T): [T, (next: T) => void];
  };
  '@deepseek-ai/dsh-client-ui-primitives': Record<'Button' | 'SettingsForm' | 'SettingsValueField', unknown> &
    Record<'settingsNumberField' | 'settingsTextField', (field: string) => Field> & {
      SettingsFormModel: new (scope: object, fields: Field[]) => FormModel;
    };
}

declare const window: {
  __ModuleLoader__: {
    load(module: {
      id: string;
      factory(require: <K extends keyof ClientModules>(name: K) => ClientModules[K]): object;
    }): void;
  };
};
declare const document: {
  hidden: boolean;
  head: { append(element: object): void };
  createElement(tag: string): { remove(): void };
};
