// Building elements. Strings only ever become text nodes: nothing here parses HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export const button = (label, onclick, className = "") =>
  element("button", { type: "button", onclick, className }, label);

// Spell out what would hide or reorder text, so that a command reads as it runs.
const MISLEADING = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
export const visible = (text) =>
  text
    .replace(/\x1b\[[0-9;]*m|\r(?=\n)/g, "")
    .replace(MISLEADING, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const code = (text) => element("pre", { tabIndex: 0 }, visible(text));

export function diff(text) {
  const kind = (line) =>
    /^(---|\+\+\+) /.test(line) ? "file" : { "+": "added", "-": "removed", "@": "comment" }[line[0]];
  const lines = visible(text).replace(/\n$/, "").split("\n");
  const rows = lines.map((line) => element("span", { className: kind(line) ?? "" }, `${line}\n`));
  const block = element("pre", { className: "diff", tabIndex: 0 });
  rows.forEach((row) => block.append(row));
  return block;
}

// The server's tree for Markdown: text, or [tag, attributes, children].
export function fromTree(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  const made = document.createElement(tag);
  children.forEach((child) => made.append(fromTree(child)));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (tag === "a") Object.assign(made, { target: "_blank", rel: "noopener noreferrer" });
  return made;
}
