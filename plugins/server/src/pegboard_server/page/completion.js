// Slash commands: completing a name as it is typed, and /help.

import { byId, drawList, element, hasKeyboard } from "./dom.js";
import { showPanel } from "./panel.js";
import { pieces } from "./server.js";
import { visible } from "./words.js";

const KEYS = "Enter sends, and Shift-Enter starts a line.";
const TOUCH = "The Send button sends, and Enter starts a line.";
const STEERING = "A message that is sent during a turn steers it.";
let fill;
let [typed, matches, chosen, isDismissed] = ["", [], 0, false];

function commands() {
  const known = pieces.get("folder")?.commands;
  return Object.entries({ ...known, help: "list the commands" }).sort();
}

export function setUp(fillDraft) {
  fill = fillDraft;
  byId("completions").onmousedown = (event) => event.preventDefault(); // The box keeps the focus.
}

export function draw() {
  const draft = byId("draft");
  if (draft.value !== typed) [typed, chosen, isDismissed] = [draft.value, 0, false];
  const start = isDismissed ? undefined : typed.match(/^\/([\w:-]*)$/)?.[1];
  const fits = ([name]) => name.startsWith(start) || name.includes(`:${start}`);
  matches = start === undefined ? [] : commands().filter(fits);
  const list = byId("completions");
  drawList(list, matches, option, String);
  list.hidden = !matches.length;
  for (const [index, row] of [...list.children].entries())
    row.ariaSelected = String(index === chosen);
  if (list.children[chosen]) draft.setAttribute("aria-activedescendant", list.children[chosen].id);
  else draft.removeAttribute("aria-activedescendant");
}

// Whether the key was meant for the list. Enter sends a name that is whole already.
export function takesKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isWhole = chosen === 0 && matches.some(([name]) => `/${name}` === typed);
  if (!matches.length || event.shiftKey) return false;
  if (step) chosen = (chosen + step + matches.length) % matches.length;
  else if (event.key === "Escape") isDismissed = true;
  else if (event.key === "Tab" || (event.key === "Enter" && !isWhole)) complete(matches[chosen][0]);
  else return false;
  event.preventDefault();
  draw();
  byId("completions").children[chosen]?.scrollIntoView({ block: "nearest" });
  return true;
}

const complete = (name) => fill(name.endsWith(":") ? `/${name}` : `/${name} `);

function option([name, help]) {
  const properties = { role: "option", id: `command-${name}`, onclick: () => complete(name) };
  return element(
    "div",
    properties,
    element("code", {}, `/${name}`),
    element("span", {}, visible(help)),
  );
}

export function showHelp() {
  const rows = commands().flatMap(([name, help]) => [
    element("dt", {}, `/${name}`),
    element("dd", {}, visible(help)),
  ]);
  const advice = `${hasKeyboard() ? KEYS : TOUCH} ${STEERING}`;
  showPanel("Commands", [element("p.quiet", {}, advice), element("dl", {}, rows)]);
}
