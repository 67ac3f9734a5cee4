import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  LanguageClient,
  ProgressType,
  RevealOutputChannelOn,
  State,
  type InitializeParams,
} from "vscode-languageclient/node";
import { version } from "../package.json";
import type {
  AgentsResult,
  ClientFeatures,
  Methods,
  Progress,
  SyncBufferParams,
  SyncBufferResult,
} from "./protocol";
import { serverProgram, serverSettings } from "./settings";
import { background, messageOf, notify } from "./ui";

type Params<M extends keyof Methods> = Methods[M]["params"];
type Result<M extends keyof Methods> = Methods[M]["result"];

const REMEDY =
  'Run "cargo install --locked --path server/agentabi" in a checkout of agentabi, or correct the setting "agentabi.serverPath".';
/** A server that dies sooner than this after its start is started again only when it is needed. */
const STABLE_MS = 10_000;

class Client extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { agentabi: {} satisfies ClientFeatures };
  }

  /** Logs without the library's own pop-up, which names no remedy. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** The language server: started once, and again whenever it has died. */
export class Server {
  readonly log = vscode.window.createOutputChannel("agentabi", { log: true });
  /** The agents, or what keeps the server from running. */
  agents: AgentsResult = { agents: [], status: "Agent" };
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private client?: Promise<Client>;
  private disposed = false;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly syncBuffer: (params: SyncBufferParams) => Promise<SyncBufferResult>,
  ) {
    const configure = () => background(() => this.configure());
    context.subscriptions.push(
      this.log,
      vscode.workspace.onDidGrantWorkspaceTrust(configure),
      vscode.workspace.onDidChangeWorkspaceFolders(configure),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("agentabi.serverPath")) background(() => this.restart());
        else if (change.affectsConfiguration("agentabi")) configure();
      }),
    );
  }

  async request<M extends keyof Methods>(method: M, params: Params<M>): Promise<Result<M>> {
    return (await this.connect()).sendRequest(method, params);
  }

  /** Sends a request whose runs stream to `onProgress` until it is answered. */
  async stream<M extends "agentabi/run" | "agentabi/round">(
    method: M,
    params: Params<M>,
    onProgress: (value: Progress) => void,
  ): Promise<Result<M>> {
    const client = await this.connect();
    const partialResultToken = randomUUID();
    const listener = client.onProgress(
      new ProgressType<Progress>(),
      partialResultToken,
      onProgress,
    );
    try {
      return await client.sendRequest(method, { ...params, partialResultToken });
    } finally {
      listener.dispose();
    }
  }

  /** Starts the server if need be, and reads the agents' state. A failure becomes `agents.problem`. */
  async refresh(): Promise<void> {
    this.agents = await this.request("agentabi/agents", {}).catch((error: unknown) => ({
      agents: [],
      status: "Agent: no server",
      problem: messageOf(error),
    }));
    this.changed.fire();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.refresh();
  }

  /** Ends the server for good, as the window closes. */
  dispose(): Promise<void> {
    this.disposed = true;
    return this.stop();
  }

  private async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client
      ?.then((running) => running.dispose())
      .catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  private connect(): Promise<Client> {
    if (this.disposed) return Promise.reject(new Error("The window is closing."));
    this.client ??= this.start().catch((error: unknown) => {
      this.client = undefined;
      throw error;
    });
    return this.client;
  }

  private async start(): Promise<Client> {
    const command = serverProgram(this.context);
    // Windows looks for a program in the working directory first, so that must not be the project.
    const program = { command, args: ["lsp"], options: { cwd: homedir() } };
    const client = new Client("agentabi", "agentabi", program, {
      documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
      initializationOptions: serverSettings,
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
      },
    });
    client.onRequest("agentabi/syncBuffer", this.syncBuffer);
    await client.start().catch((error: unknown) => {
      throw new Error(`Could not start the agentabi server "${command}". ${REMEDY}`, {
        cause: error,
      });
    });

    const found = client.initializeResult?.serverInfo?.version ?? "unknown";
    if (found !== version) {
      notify(
        "warning",
        `The server "${command}" is version ${found}, but this extension needs ${version}. ${REMEDY}`,
      );
    }
    const current = this.client;
    const started = Date.now();
    client.onDidChangeState(({ newState }) => {
      if (newState !== State.Stopped || this.client !== current) return;
      this.client = undefined;
      if (Date.now() - started > STABLE_MS) background(() => this.refresh());
    });
    return client;
  }

  private async configure(): Promise<void> {
    const client = await this.client;
    await client?.sendNotification(DidChangeConfigurationNotification.type, {
      settings: serverSettings(),
    });
    await this.refresh();
  }
}
