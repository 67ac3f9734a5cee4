// Markdown to HTML that loads nothing and runs nothing.
import highlighter from "highlight.js/lib/common";
import MarkdownIt, { type RendererRule, type Token } from "markdown-it";

const markdown = new MarkdownIt({ html: false, breaks: true });
// The rules below decide what a link may do.
markdown.validateLink = () => true;

const escape = markdown.utils.escapeHtml;
const WEB_LINK = /^(https?:\/\/|mailto:)/i;
/** Some grammars take quadratic time on a long line. */
const LONG_LINE = /^.{500}/m;
const WORD = /[\p{L}\p{N}_~.@/\\:#-]+/gu;

/** Marks text that may name a file. The server says which do. */
function referenceAttribute(text: string): string {
  return text.length < 260 && /\w[./\\]\w|^\.\w|\w:\d/.test(text)
    ? ` data-reference="${escape(text)}"`
    : "";
}

function markReferences(text: string): string {
  let html = "";
  let end = 0;
  for (const { 0: match, index } of text.matchAll(WORD)) {
    const word = match.length < 260 ? match.replace(/[.:]+$/, "") : match;
    const attribute = referenceAttribute(word);
    if (!attribute) continue;
    html += `${escape(text.slice(end, index))}<span${attribute}>${escape(word)}</span>`;
    end = index + word.length;
  }
  return html + escape(text.slice(end));
}

function openLink(href: string): string {
  if (WEB_LINK.test(href)) return `<a href="${escape(href)}" title="${escape(href)}">`;
  return `<a data-reference="${escape(markdown.normalizeLinkText(href))}">`;
}

function codeButton(action: string, icon: string, label: string): string {
  return `<button class="icon" data-action="${action}" title="${label}" aria-label="${label}"><span class="codicon codicon-${icon}"></span></button>`;
}

function codeBlock({ info, content }: Token): string {
  const [language = ""] = info.trim().split(/\s/, 1);
  const highlights = highlighter.getLanguage(language) && !LONG_LINE.test(content);
  const code = highlights ? highlighter.highlight(content, { language }).value : escape(content);
  const buttons =
    codeButton("copy", "copy", "Copy") + codeButton("insert", "insert", "Insert at the cursor");
  return `<div class="code"><div class="code-bar"><span>${escape(language)}</span>${buttons}</div><pre><code>${code}</code></pre></div>`;
}

const rule =
  (draw: (token: Token) => string): RendererRule =>
  (tokens, index) =>
    draw(tokens[index] as Token);

Object.assign(markdown.renderer.rules, {
  text: rule(({ content }) => markReferences(content)),
  code_inline: rule(
    ({ content }) => `<code${referenceAttribute(content)}>${escape(content)}</code>`,
  ),
  link_open: rule((token) => openLink(String(token.attrGet("href")))),
  image: rule(
    (token) => `${openLink(String(token.attrGet("src")))}${escape(token.content || "image")}</a>`,
  ),
  fence: rule(codeBlock),
  code_block: rule(codeBlock),
  // The page's policy forbids the inline styles that would align a column.
  th_open: rule(
    (token) => `<th class="${String(token.attrGet("style") ?? "").replace(":", "-")}">`,
  ),
  td_open: rule(
    (token) => `<td class="${String(token.attrGet("style") ?? "").replace(":", "-")}">`,
  ),
});

export function parse(source: string): Token[] {
  return markdown.parse(source, {});
}

export function render(source: string): DocumentFragment {
  const template = document.createElement("template");
  template.innerHTML = markdown.render(source);
  return template.content;
}

/** Markdown that shows `text` literally, as code. */
export function fenced(text: string, language: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}
