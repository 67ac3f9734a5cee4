// What passes between the extension and its two pages, the panel and the comparison.
import type {
  AnswerParams,
  Comparison,
  Completions,
  ContextItem,
  Located,
  Location,
  Node,
  OfferAction,
  Preview,
  RunView,
} from "./protocol";

/** A run as the panel draws it, without its answer. */
export interface RunFrame {
  id: string;
  view: RunView;
  steers: Node[];
  /** The whole prompt of a queued run, for editing. */
  queuedPrompt?: string;
  /** Whether the problems that the run was sent are still reported. */
  verdict?: string;
}

export interface Tab {
  key: string;
  title: string;
  state: "idle" | "busy" | "waiting" | "unseen";
  current: boolean;
}

export type Setting = "agent" | "model" | "thinking" | "level";

export interface ComposerState extends Omit<Preview, "agent" | "text" | "round_start"> {
  /** How many of the first attachments are the user's to remove. */
  removable: number;
}

export type PanelMessage =
  | { type: "conversation"; runs: (RunFrame & { text: string })[] }
  | { type: "run"; run: RunFrame }
  | { type: "text"; run: string; text: string }
  | { type: "tabs"; tabs: Tab[]; busy: boolean }
  | { type: "composer"; state: ComposerState }
  | { type: "prompt"; prompt: string; replaces: string }
  | { type: "focusPrompt" }
  | { type: "focusAsk"; run: string; request: string };

/** What the panel can ask of the extension. */
export interface PanelActions {
  ready(): unknown;
  select(key: string): unknown;
  typed(prompt: string): unknown;
  prepare(): unknown;
  send(): unknown;
  steer(): unknown;
  stop(): unknown;
  complete(beforeCursor: string): Promise<Completions>;
  choose(setting: Setting): unknown;
  attach(item?: ContextItem): unknown;
  detach(index: number): unknown;
  inspect(): unknown;
  saveUnsaved(uris: string[]): unknown;
  answer(params: AnswerParams): unknown;
  openAsk(run: string, request: string): unknown;
  offer(run: string, action: OfferAction): unknown;
  editQueued(run: string, prompt: string): unknown;
  release(run: string): unknown;
  cancel(run: string): unknown;
  locate(folder: string, references: string[]): Promise<Located[]>;
  open(location: Location): unknown;
  copy(text: string): unknown;
  insert(text: string): unknown;
}

export interface ComparisonActions {
  ready(): unknown;
  followUp(conversation: string): unknown;
  diff(run: string): unknown;
  diffAgainst(run: string): unknown;
  check(run: string): unknown;
  showCheck(run: string): unknown;
  adopt(run: string): unknown;
  discard(): unknown;
}

export interface ComparisonMessage {
  type: "comparison";
  comparison: Comparison;
}

export interface Call {
  id: number;
  action: string;
  args: unknown[];
}

/** The answer to a `Call`. A failure has been shown to the user already. */
export interface CallResult {
  type: "result";
  id: number;
  value?: unknown;
  failed?: boolean;
}
