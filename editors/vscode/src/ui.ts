// VS Code's notifications, pickers and commands, with text from elsewhere kept literal.
import * as vscode from "vscode";
import type { Choice } from "./protocol";

/** Breaks up `[links](command:…)` and `$(icons)`, which VS Code would act on, with an unseen space. */
export function literal(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showError(error: unknown): void {
  notify("error", messageOf(error));
}

/** Runs `work` without waiting for it, and shows its failure. */
export function background(work: () => unknown): void {
  Promise.resolve().then(work).catch(showError);
}

const SHOW = {
  info: vscode.window.showInformationMessage,
  warning: vscode.window.showWarningMessage,
  error: vscode.window.showErrorMessage,
};

/** Shows a notification, which takes no focus. `actions` are its buttons, by label. */
export function notify(
  kind: keyof typeof SHOW,
  text: string,
  actions: Record<string, () => unknown> = {},
): void {
  SHOW[kind](literal(text), ...Object.keys(actions)).then(
    (label) => label && background(() => actions[label]?.()),
    // It fails while the window closes. Reporting that would fail too, without end.
    () => undefined,
  );
}

export async function confirm(question: string, detail: string, yes: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, yes)) === yes;
}

export type ChoiceItem = vscode.QuickPickItem & { choice: Choice };

export function choiceItem(choice: Choice): ChoiceItem {
  return { choice, label: literal(choice.label), description: literal(choice.description ?? "") };
}

export async function pick(
  title: string,
  choices: Choice[] | Promise<Choice[]>,
): Promise<Choice | undefined> {
  const items = Promise.resolve(choices).then((all) => all.map(choiceItem));
  return (
    await vscode.window.showQuickPick(items, { title: literal(title), matchOnDescription: true })
  )?.choice;
}

export function button(icon: string, tooltip: string): vscode.QuickInputButton {
  return { iconPath: new vscode.ThemeIcon(icon), tooltip };
}

export function setContext(key: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `agentabi.${key}`, value);
}

/** Shows one of the extension's views, leaving the keyboard where it is unless `focus` is set. */
export async function revealView(view: string, focus = false): Promise<void> {
  await vscode.commands.executeCommand(`agentabi.${view}.focus`, { preserveFocus: !focus });
}
