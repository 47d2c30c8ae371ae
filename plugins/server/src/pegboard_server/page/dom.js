// Building elements. Strings only ever become text nodes: nothing here parses HTML.

export const byId = (id) => document.getElementById(id);

// `name` is a tag with any classes, as in "p.quiet". Children that are false or empty are left out.
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  if (classes.length) made.classList.add(...classes);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

export const button = (label, onclick, className = "") =>
  element("button", { type: "button", onclick, className }, label);

// Gives a fixed element its text, and hides it if there is none.
export function say(id, text) {
  const target = byId(id);
  if (target.textContent !== (text || "")) target.textContent = text || "";
  target.hidden = !text;
}

// Makes a parent show these values. An element stays, with its focus, its selection and what was
// typed in it, for as long as its value is the same.
export function drawList(parent, values, draw, keyOf = (value) => value) {
  const old = parent.drawn ?? new Map();
  parent.drawn = new Map();
  for (const value of values) {
    const key = keyOf(value);
    parent.drawn.set(key, old.get(key) ?? draw(value));
  }
  for (const [key, node] of old) if (!parent.drawn.has(key)) node.remove();
  let place = parent.firstChild;
  for (const node of parent.drawn.values()) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

// The server's tree for Markdown: text, or [tag, attributes, children].
export const markdown = (tree) => element("div.text", {}, tree.map(fromTree));

function fromTree(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  const made = element(tag, {}, children.map(fromTree));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (tag === "a") Object.assign(made, { target: "_blank", rel: "noopener noreferrer" });
  if (tag === "pre" || tag === "table") made.tabIndex = 0;
  return made;
}

export const hasKeyboard = () => matchMedia("(pointer: fine)").matches;
