// The part of Claude Code's interface for mods that ours uses.

declare namespace Claude {
  type Block = { type: string; text?: string; tool_use_id?: string; content?: unknown };
  type Message = { type: string; name?: string; content: Block[]; data?: unknown };
  type Row = { door: string; uuid: string; agentId?: string; origin: { kind: string }; message: Message };
  type Input = { origin: { kind: string } };
  type Submission = Input & { text: string };
  type TurnStart = { turnId: string; agentId?: string };
  type TurnComplete = TurnStart & { reason: string };
  type Chunk =
    { kind: "text"; index: number; text: string } | { kind: "thinking" | "tool" | "input" | "stop" | "engine" };
  type ToolCheck = { tool: string; input: unknown; tool_use_id?: string; agentId?: string };
  type Verdict = { decision?: string; reason?: string; rule?: string };
  type Elicitation = { mcp_server_name: string; message: string; url?: string; requested_schema?: object };
  type Request = { method: string; socketPath: string; body: string; timeoutMs: number };
  type HookGroup = { matcher?: string; hooks: { async?: boolean }[] };
  type Settings = { hooks?: { PermissionRequest?: HookGroup[] } };
  type Rules = { rules: { behavior: string; source: string }[] };
  type EngineState = { mode: string; rules: Rules };
  type ToolCall =
    | { tool: "TaskStop"; task_id: string }
    | { tool: "EnterPlanMode" }
    | { tool: "ExitPlanMode"; spyglass_token: string };
  type Plugin = {
    provenance: string;
    uses: { events: string[] };
    provides?: { hooks: { event: string; matcher?: string }[] };
  };

  interface Engine {
    env: { set(name: string, value: string): Promise<unknown> };
    settings: { read(): Promise<Settings> };
    state: {
      get<Key extends keyof EngineState>(name: { plugin: "engine"; key: Key }): Promise<{ value?: EngineState[Key] }>;
    };
    session: {
      model(): Promise<string>;
      usage(options?: { breakdown: "summary" }): Promise<{ context: Context; rateLimits: object[] }>;
      id(): Promise<string>;
      info(): Promise<{ transcriptPath: string }>;
      version(): Promise<{ version: string }>;
      append(row: { message: Message }): Promise<unknown>;
    };
    http: { fetch(url: string, request: Request): Promise<{ ok: boolean; text: string }> };
    clock: { sleep(ms: number): Promise<void>; after(ms: number, run: () => void): unknown };
    prompt: { submit(prompt: { text: string; asUser: true; wait: boolean }): Promise<{ drop?: string }> };
    turn: { abort(turn: { turnId: string }): Promise<void> };
    command: {
      list(): Promise<{ name: string; description: string }[]>;
      run(call: { command: "compact" | "clear" }): Promise<unknown>;
    };
    tool: {
      call(call: ToolCall): Promise<{ isError?: boolean; deny?: string }>;
      list(): Promise<{ name: string; description: string }[]>;
    };
  }

  interface Events {
    "engine.create": { plugins: string[] };
    "plugin.register": Plugin;
    "session.start": { isInteractive: boolean };
    "session.state": { status: string; waitingFor?: string };
    "state.set": { value: unknown };
    "session.end": unknown;
    "session.measure": unknown;
    "session.stop": unknown;
    "session.compact": { trigger: string; agentId?: string };
    "prompt.submit": Submission;
    "command.run": Input;
    "session.append": Row;
    "turn.start": TurnStart;
    "turn.complete": TurnComplete;
    "tool.check": ToolCheck;
    "classic.Elicitation": Elicitation;
    "classic.ElicitationResult": { mcp_server_name: string };
  }

  type Handler<Event> = ($: Engine, event: Event, next: (event: Event) => Promise<Verdict>) => unknown;

  type Context = { tokens?: number; window?: number; breakdown?: { rawMaxTokens?: number } };
  type StepHandler = ($: Engine, event: TurnStart, next: (event: TurnStart) => AsyncGenerator<Chunk>) => unknown;

  interface On {
    (name: "turn.step", handler: StepHandler): void;
    <Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): void;
    <Name extends keyof Events>(name: Name, only: object, handler: Handler<Events[Name]>): void;
  }
}
