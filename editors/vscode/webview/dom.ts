type Child = Node | string | undefined | false;

/** Makes an element. Strings become text, never markup. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function icon(name: string): HTMLElement {
  const element = el("span", `codicon codicon-${name}`);
  element.ariaHidden = "true";
  return element;
}

export function button(
  className: string,
  action: () => unknown,
  ...children: Child[]
): HTMLButtonElement {
  const element = el("button", className, ...children);
  element.type = "button";
  // The second click of a double click could land on whatever has taken the button's place.
  element.onclick = (event) => event.detail < 2 && void action();
  return element;
}

export function iconButton(name: string, label: string, action: () => unknown): HTMLButtonElement {
  const element = button("icon", action, icon(name));
  element.title = element.ariaLabel = label;
  return element;
}

/** A part of the page that is rebuilt only when its data has changed, so that focus and selection last. */
export function region<Data>(
  element: HTMLElement,
  draw: (data: Data) => Child[],
): (data: Data) => void {
  let drawn: string | undefined;
  return (data) => {
    const json = JSON.stringify([data]);
    if (json !== drawn) fill(element, ...draw(data));
    drawn = json;
  };
}

/** Changes the children of `target` into those of `source`, keeping the nodes that can stay. */
export function morph(target: Node, source: Node): void {
  const wanted = [...source.childNodes];
  const present = [...target.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  for (const [index, next] of wanted.entries()) {
    const old = present[index];
    if (!old) target.appendChild(next);
    else if (old.isEqualNode(next)) continue;
    // Setting a text node's data would drop a selection in it.
    else if (old instanceof Text && next instanceof Text) updateText(old, next.data);
    else if (old.cloneNode().isEqualNode(next.cloneNode())) morph(old, next);
    else old.replaceWith(next);
  }
}

function updateText(node: Text, data: string): void {
  let same = 0;
  while (same < node.length && node.data[same] === data[same]) same++;
  node.replaceData(same, node.length - same, data.slice(same));
}
