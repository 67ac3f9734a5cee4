import type { Ask, Decision, Question } from "../src/protocol";
import { button, el, icon, iconButton } from "./dom";
import { fenced } from "./markdown/render";
import { MarkdownStream } from "./markdown/stream";
import { host } from "./panelHost";

/** An approval or a question. It takes no focus, and only its own buttons answer it. */
export function askCard(run: string, ask: Ask): HTMLElement {
  const { request_id, title, folder, description, text, language } = ask;
  const questions = ask.questions.map(questionFields);
  const reason = el("input", "reason");
  reason.placeholder = "Reason";
  reason.title = reason.ariaLabel = "Reason for denying (optional)";

  const answer = (choice: Decision) => {
    const denies = choice === "deny";
    const answers =
      denies || questions.length === 0
        ? undefined
        : Object.fromEntries(questions.map(({ id, reply }) => [id, reply()]));
    return host.answer({
      run,
      request_id,
      choice,
      answers,
      message: (denies && reason.value) || undefined,
    });
  };
  const choiceButton = (className: string, choice: Decision, fallback?: string) => {
    const label = ask.choices.find((each) => each.choice === choice)?.label ?? fallback;
    return label && button(className, () => answer(choice), label);
  };
  const allow = choiceButton("primary", "allow", questions.length > 0 ? "Answer" : undefined);

  const body = new MarkdownStream();
  body.element.classList.add(`ask-${language}`);
  if (text) body.append(language === "markdown" ? text : fenced(text, language));

  const card = el(
    "section",
    "ask",
    el(
      "header",
      "",
      icon("shield"),
      el("strong", "", title),
      Boolean(text) &&
        iconButton("go-to-file", "Open in an editor", () => host.openAsk(run, request_id)),
    ),
    el("div", "dim folder", icon("folder"), el("span", "", folder)),
    description && el("p", "", description),
    Boolean(text) && body.element,
    ...questions.map(({ element }) => element),
    el(
      "div",
      "buttons",
      allow,
      choiceButton("secondary", "deny"),
      questions.length === 0 && reason,
    ),
    choiceButton("link", "allow_always"),
  );
  card.ariaLabel = title;
  card.tabIndex = -1;
  return card;
}

function questionFields({ id, question, header, options = [], multi_select }: Question) {
  const name = crypto.randomUUID();
  const inputs = options.map(({ label }) =>
    Object.assign(el("input"), { type: multi_select ? "checkbox" : "radio", name, value: label }),
  );
  const other = el("input");
  other.placeholder = other.ariaLabel = options.length > 0 ? "Another answer" : "Your answer";
  other.oninput = () => {
    if (!multi_select) for (const input of inputs) input.checked = false;
  };
  const rows = options.map(({ label, description }, index) =>
    el(
      "label",
      "",
      inputs[index],
      el("span", "", label, description && el("span", "dim", ` ${description}`)),
    ),
  );
  return {
    id,
    element: el(
      "fieldset",
      "",
      el("legend", "", header && el("strong", "", `${header}: `), question),
      ...rows,
      other,
    ),
    reply: () => {
      const chosen = [...inputs.filter((input) => input.checked), other]
        .map((input) => input.value)
        .filter(Boolean);
      return multi_select ? chosen : (chosen[0] ?? "");
    },
  };
}
