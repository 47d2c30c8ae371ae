// The messages of the session that is shown.

import { post } from "./api.js";
import { byId, code, diff, element, fromTree, visible } from "./dom.js";

export const messages = new Map();
const views = new Map(); // the element of each message and part, by id
const OUTCOMES = { denied: "refused", error: "failed", interrupted: "interrupted" };

export function showAll(list) {
  messages.clear();
  views.clear();
  byId("conversation").replaceChildren();
  for (const { info, parts } of list) {
    updateMessage(info);
    parts.forEach(updatePart);
  }
}

export function hear({ type, properties }) {
  if (type === "message.updated") updateMessage(properties.info);
  if (type === "message.part.updated") updatePart(properties.part);
  if (type === "message.part.delta") {
    const part = messages.get(properties.messageID)?.parts.get(properties.partID);
    if (part) updatePart({ ...part, text: part.text + properties.delta });
  }
  if (type === "message.removed") {
    messages.get(properties.messageID)?.parts.forEach((part) => views.delete(part.id));
    views.get(properties.messageID)?.remove();
    views.delete(properties.messageID);
    messages.delete(properties.messageID);
  }
}

export function showText(text) {
  byId("conversation").append(element("article", {}, text.startsWith("--- ") ? diff(text) : code(text)));
}

function updateMessage(info) {
  messages.set(info.id, { info, parts: messages.get(info.id)?.parts ?? new Map() });
  if (!views.has(info.id)) {
    views.set(info.id, element("article", { className: info.role }));
    byId("conversation").append(views.get(info.id));
  }
  if (info.error && !views.get(info.id).querySelector(".failure")) {
    views.get(info.id).append(element("p", { className: "failure" }, info.error.data.message));
  }
}

function updatePart(part) {
  const message = messages.get(part.messageID);
  if (!message) return;
  message.parts.set(part.id, part);
  if (!views.has(part.id)) {
    const folds = part.type === "tool" || part.type === "reasoning";
    views.set(part.id, element(folds ? "details" : "div", { className: part.type }));
    views.get(part.messageID).append(views.get(part.id));
  }
  const view = views.get(part.id);
  if (part.type === "tool") showCall(view, part);
  else if (part.type === "file") view.replaceChildren(element("img", { src: part.url, alt: "Attached image" }));
  else if (part.type === "reasoning") view.replaceChildren(element("summary", {}, "Reasoning"), part.text);
  else if (message.info.role === "user") view.textContent = part.text;
  else showMarkdown(view, part.text);
}

function showCall(view, { tool, state }) {
  const { changes = [], outcome, output, show_all: showAll, view: own } = state.metadata ?? {};
  const status = OUTCOMES[outcome] ?? (state.status === "completed" ? "" : state.status);
  const text = state.output ?? state.error ?? output;
  view.replaceChildren(
    element(
      "summary",
      {},
      element("code", {}, visible(state.title ?? tool)),
      status && element("span", { className: `status ${status}` }, status),
    ),
    ...changes.map((change) => diff(change.diff)),
    ...(own?.body ? ownView(own) : text && (!changes.length || text.includes("\n")) ? [code(text)] : []),
  );
  const isOpen = own?.body ? !own.folded : showAll;
  view.open = Boolean(changes.length || isOpen || (state.status === "running" && text) || status === "failed");
}

// What the tool itself wants shown.
function ownView({ body, syntax }) {
  if (!body) return [];
  if (syntax === "text" || syntax === "diff") return [syntax === "diff" ? diff(body) : code(body)];
  const longest = (body.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  const view = element("div", { className: "text" });
  showMarkdown(view, syntax === "markdown" ? body : `${fence}${syntax}\n${body}\n${fence}`);
  return [view];
}

// One request at a time for each part, further apart as it grows, so that the cost stays linear.
async function showMarkdown(view, text) {
  view.wanted = text;
  if (view.rendering) return;
  view.rendering = true;
  while (view.shown !== view.wanted) {
    const current = view.wanted;
    const tree = await post("/markdown", { text: current }).catch(() => [current]);
    view.replaceChildren(...tree.map(fromTree));
    view.shown = current;
    await new Promise((resume) => setTimeout(resume, 60 + current.length / 50));
  }
  view.rendering = false;
}
