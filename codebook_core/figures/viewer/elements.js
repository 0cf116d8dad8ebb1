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

/** Has the browser save text or bytes as a file. */
export function download(name, content, type = "application/octet-stream") {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
}

export const GREY = "#595959";

export function addKey(colour, text) {
  add(byId("legend"), "span", { style: `color: ${colour}` }, text);
}

const ruler = document.createElement("canvas").getContext("2d");

/** In units of the font's size. */
export function textWidth(text, family = "system-ui, sans-serif") {
  ruler.font = `100px ${family}`;
  return ruler.measureText(text).width / 100;
}

export const rem = () => Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
