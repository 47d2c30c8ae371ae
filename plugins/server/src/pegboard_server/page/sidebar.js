// The list of sessions.

import { byId, drawList, element, say } from "./dom.js";
import { folder, pieces } from "./server.js";

const PAGE_SIZE = 100;
const STATES = { working: "working", waiting: "needs an answer" };
const STEPS = { ArrowDown: 1, ArrowUp: -1 };
let limit = PAGE_SIZE;
let archived = false;

export const query = () => ({ search: byId("search").value, limit, archived });

export function show(isShown) {
  document.body.classList.toggle("browsing", isShown);
  byId("browse").ariaExpanded = String(isShown);
}

export function setUp(reconnect) {
  let typing;
  byId("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(reconnect, 150);
  };
  byId("more").onclick = () => {
    limit += PAGE_SIZE;
    reconnect();
  };
  byId("archived").onclick = () => {
    archived = !archived;
    reconnect();
  };
  byId("new").onclick = () => {
    location.hash = "";
    show(false);
    byId("draft").focus();
  };
  byId("skip").onclick = () => {
    show(false);
    byId("draft").focus();
  };
  byId("browse").onclick = () => show(!document.body.classList.contains("browsing"));
  byId("sessions").onclick = () => show(false);
  byId("sessions").onkeydown = moveFocus;
  byId("folder").onchange = ({ target }) =>
    location.assign(`${location.origin}/?directory=${encodeURIComponent(target.value)}`);
}

export function draw({ id }) {
  const [list, active] = [pieces.get("list"), pieces.get("active")];
  if (!list) return;
  drawList(byId("sessions"), list.sessions, row, (each) => each.id);
  // The list is one stop for Tab, and the arrows move within it.
  const stop = list.sessions.find((each) => each.id === id) ?? list.sessions[0];
  for (const each of list.sessions) {
    const link = byId("sessions").drawn.get(each.id).firstChild;
    const [title, state] = link.children;
    const status = active[each.id]?.status;
    Object.assign(link, {
      ariaCurrent: each.id === id ? "page" : null,
      tabIndex: each === stop ? 0 : -1,
    });
    update(title, each.title, "");
    update(state, STATES[status] ?? when(each.updated), status ?? "");
  }
  byId("none").hidden = list.sessions.length > 0 || !(byId("search").value || archived);
  say("more", list.more && `Show more (${list.more.toLocaleString()} older)`);
  say("archived", archived ? "Back to current" : list.archived && `Archived (${list.archived})`);

  const { folders } = pieces.get("folder");
  byId("folder").hidden = folders.length < 2;
  drawList(byId("folder"), folders, (path) =>
    element("option", { value: path, selected: path === folder }, path),
  );
}

const row = ({ id }) =>
  element("li", {}, element("a", { href: `#${id}` }, element("span"), element("small")));

function update(target, textContent, className) {
  if (target.textContent !== textContent) Object.assign(target, { textContent, className });
}

const TIME = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });

function when(seconds) {
  const day = DATE.format(seconds * 1000);
  return day === DATE.format(Date.now()) ? TIME.format(seconds * 1000) : day;
}

function moveFocus(event) {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  const links = [...byId("sessions").querySelectorAll("a")];
  links[links.indexOf(event.target) + STEPS[event.key]]?.focus();
}
