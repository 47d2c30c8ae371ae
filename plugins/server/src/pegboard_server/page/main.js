// Which session is shown, and what its buttons and the server's events do.

import { folder, get, listen, post, request } from "./api.js";
import * as composer from "./composer.js";
import * as conversation from "./conversation.js";
import * as dialogs from "./dialogs.js";
import { button, byId, code, diff, element } from "./dom.js";
import { timeline } from "./timeline.js";

const LISTED_FILES = 30;
const UNDOING = { added: "bring back", deleted: "delete", modified: "restore" };
const LOST = "The connection is lost. Trying again…";
let sessions = [];
let busy = {};
let heard = 0; // events other than those of messages
let current = "";
let backlog = null; // events that arrive while the messages are being fetched
let included = ""; // the last event that the fetched messages already hold

function notify(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}
const report = (error) => notify(error.message);
const reporting = (work) => () => work().catch(report);

async function refresh() {
  const search = byId("search").value;
  const found = await get(`/session?roots=true&limit=200&search=${encodeURIComponent(search)}`);
  if (search === byId("search").value) sessions = found;
  draw();
}

// Events keep these current afterwards. One that arrives meanwhile may be newer, so ask again.
async function catchUp() {
  const before = heard;
  const [statuses, ...asked] = await Promise.all(["/session/status", "/permission", "/question"].map(get));
  if (heard !== before) return catchUp();
  busy = statuses;
  dialogs.setWaiting(asked.flat());
  draw();
}

function draw() {
  const item = ({ id, title, time }) => {
    const state = dialogs.isWaiting(id) ? "needs an answer" : busy[id] && "working";
    const when = new Date(time.updated).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const link = element("a", { href: `#${id}`, ariaCurrent: id === current ? "page" : null }, title);
    link.append(element("small", { className: state ? "active" : "" }, state || when));
    return element("li", {}, link);
  };
  byId("sessions").replaceChildren(...sessions.filter(({ time }) => !time.archived).map(item));
  byId("actions").hidden = !current;
  byId("stop").hidden = !busy[current];
  byId("undo").disabled = byId("redo").disabled = Boolean(busy[current]);
  byId("conversation").ariaBusy = String(Boolean(busy[current]));
  dialogs.showWaiting(current, report);
}

async function describe(adoptChoices) {
  const id = current;
  const session = id ? await get(`/session/${id}`) : { title: "New session" };
  // A session that is open in a terminal can be read, but not opened here.
  const context = id && (await get(`/session/${id}/context`).catch(report));
  if (id !== current) return;
  document.title = `${session.title} · Pegboard`;
  byId("title").textContent = session.title;
  byId("redo").hidden = !session.revert;
  byId("usage").textContent = context ? usage(session, context) : "";
  if (context && adoptChoices) ["model", "agent"].forEach((name) => composer.choose(name, context[name]));
}

function usage({ cost }, { tokens, window, approval, sandbox }) {
  const size = window ? `${Math.round((100 * tokens) / window)}% of context` : `${tokens.toLocaleString()} tokens`;
  return [cost === undefined ? "cost unknown" : `$${cost.toFixed(2)}`, size, approval, sandbox].join(" · ");
}

async function open() {
  const id = (current = /^\w*$/.test(location.hash.slice(1)) ? location.hash.slice(1) : "");
  showSidebar(false);
  notify("");
  backlog = [];
  try {
    const { data, lastEvent } = id ? await request("GET", `/session/${id}/message`) : { data: [] };
    if (id !== current) return;
    included = lastEvent ?? "";
    conversation.showAll(data);
  } finally {
    if (id === current) {
      const late = backlog;
      backlog = null;
      late.forEach(show);
    }
  }
  draw();
  await describe(true);
}

function show(event) {
  if (backlog) backlog.push(event);
  else if (event.properties.sessionID === current && event.id > included) conversation.hear(event);
}

function hear(event) {
  const { type, properties } = event;
  const isCurrent = properties.sessionID === current;
  if (type.startsWith("message.")) return show(event);
  heard++;
  dialogs.hear(event);
  if (type.startsWith("server.")) catchUp().catch(report);
  if (type === "server.connected" && byId("notice").textContent === LOST) notify("");
  if (type === "server.reset") open().catch(report);
  if (type === "session.status") busy[properties.sessionID] = properties.status.type !== "idle";
  if (isCurrent && type === "session.notice") notify(properties.text);
  if (isCurrent && properties.status?.type === "retry") notify(`${properties.status.message} Trying again.`);
  if (isCurrent && type === "session.updated") describe(true).catch(report);
  if (isCurrent && type === "session.deleted") location.hash = "";
  if (/^(server\.|session\.(created|updated|deleted))/.test(type)) refresh().catch(report);
  draw();
}

async function send(text, prompt) {
  notify("");
  let id = current;
  if (!id) id = (await post("/session")).id;
  const [, command, rest] = text.trim().match(/^\/([\w:-]+)(?:\s+([^]*))?$/) ?? [];
  if (!command) await post(`/session/${id}/prompt_async`, prompt);
  location.hash = id;
  if (command) {
    const answer = await post(`/session/${id}/command`, { command, arguments: rest ?? "" });
    if (answer.text) conversation.showText(answer.text);
  }
}

async function undo() {
  const asked = [...conversation.messages.values()].findLast(({ info }) => info.role === "user");
  if (!asked) return notify("There is nothing to undo.");
  const path = `/session/${current}/revert`;
  const { files, left } = await get(`${path}?messageID=${asked.info.id}`);
  const confirm = button("Undo this turn", reporting(takeBack), "primary");
  async function takeBack() {
    confirm.disabled = true; // A second click would undo the turn before.
    byId("panel").close();
    await post(path, { messageID: asked.info.id });
    if (!byId("draft").value) composer.fill([...asked.parts.values()][0].text);
  }
  const names = files.slice(0, LISTED_FILES).map(({ file, status }) => `${UNDOING[status]} ${file}`);
  if (files.length > LISTED_FILES) names.push(`… and ${files.length - LISTED_FILES} more`);
  dialogs.showPanel(
    `Undo changes ${files.length} ${files.length === 1 ? "file" : "files"}`,
    ...(left.length ? [element("p", { className: "failure" }, "It cannot take back:"), code(left.join("\n"))] : []),
    ...(names.length ? [code(names.join("\n"))] : []),
    element("div", { className: "choices" }, confirm),
    ...files.slice(0, LISTED_FILES).map(({ patch }) => diff(patch)),
  );
}

async function showChanges() {
  const files = await get(`/session/${current}/diff`);
  dialogs.showPanel("Changes", ...(files.length ? files.map(({ patch }) => diff(patch)) : ["No file has changed."]));
}

function showSidebar(shown) {
  document.body.classList.toggle("browsing", shown);
  byId("menu").ariaExpanded = String(shown);
}

async function offerFolders() {
  const folders = await get("/folder");
  const picker = Object.assign(byId("folder"), { hidden: folders.length < 2 });
  picker.append(...folders.map((path) => element("option", { value: path, selected: path === folder }, path)));
  picker.onchange = () => location.assign(`${location.origin}/?directory=${encodeURIComponent(picker.value)}`);
}

const actions = {
  new: async () => {
    location.hash = "";
    showSidebar(false);
    byId("draft").focus();
  },
  menu: async () => showSidebar(!document.body.classList.contains("browsing")),
  stop: () => post(`/session/${current}/abort`),
  fork: async () => (location.hash = (await post(`/session/${current}/fork`)).id),
  undo,
  redo: () => post(`/session/${current}/unrevert`),
  changes: showChanges,
  timeline: async () => dialogs.showPanel("Timeline", ...(await timeline(current))),
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = reporting(action);
byId("search").oninput = reporting(refresh);
addEventListener("hashchange", reporting(open));

// The password has done its work, and should not stay on show or be bookmarked.
if (new URL(document.URL).password) location.replace(location.origin + location.pathname + location.search + location.hash);
else {
  listen(hear, () => notify(LOST));
  Promise.all([composer.setUp(send, report), offerFolders(), open()]).catch(report);
  byId("draft").focus();
}
