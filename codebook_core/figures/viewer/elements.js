// Making and finding elements. Users' text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** A new last child, which is SVG if its parent is. */
export function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  return parent.appendChild(setAttributes(element, attributes));
}

export function addKey(colour, text) {
  add(byId("legend"), "span", { style: `color: ${colour}` }, text);
}

/** Makes a key press a button, or choose the next of a list, unless a control needs that key. */
export function onKey(key, action) {
  addEventListener("keydown", (event) => {
    const isOwn =
      (key === " " && event.target.matches("button, summary, select, [type=checkbox]")) ||
      (/^(Arrow|Home|End)/.test(key) && event.target.matches("select, [type=range]"));
    const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
    if (event.key.toLowerCase() !== key.toLowerCase() || isOwn || isBrowsers) return;
    event.preventDefault();
    action();
  });
}

export function onPress(id, key, action) {
  byId(id).addEventListener("click", action);
  onKey(key, action);
}

export function onChoice(id, key, action) {
  const list = byId(id);
  list.addEventListener("change", action);
  onKey(key, () => {
    list.selectedIndex = (list.selectedIndex + 1) % list.length;
    action();
  });
}

export const rem = () => Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
