// Writing a message, and choosing the agent and the model.

import * as attachments from "./attachments.js";
import * as completion from "./completion.js";
import { showEnd } from "./conversation.js";
import { byId, drawList, element, hasKeyboard } from "./dom.js";
import { draftOf, keep, keepDraft, kept } from "./drafts.js";
import { act, pieces, reporting, request, session } from "./server.js";

let page = {};
let target = {}; // has the id of the session that messages go to, once there is one
let picked = {}; // what the user has changed, until the server has it
let undone; // the message that an undo has put in the box
let removeUndoneImages = () => {};
let sending = Promise.resolve(); // One at a time, so that they arrive in order, and in one session.

export function setUp() {
  const draft = byId("draft");
  draft.oninput = () => fill(draft.value);
  draft.onkeydown = (event) => {
    if (event.isComposing || completion.takesKey(event)) return;
    // On a phone, Enter is the only way to start a line.
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard()) {
      event.preventDefault();
      byId("composer").requestSubmit();
    }
  };
  byId("composer").onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  byId("stop").onclick = reporting(() => act("stop", { turn: session().doing?.turn ?? null }));
  for (const name of ["agent", "model"])
    byId(name).onchange = reporting(() => pick(name, byId(name).value));
  attachments.setUp();
  completion.setUp(fill);
}

export function draw(shownPage) {
  const [shown, start] = [session(), pieces.get("folder") ?? {}];
  const isAnother = shownPage.id !== page.id && shownPage.id !== target.id;
  page = shownPage;
  if (isAnother) {
    [target, picked, undone] = [{ id: page.id }, (!page.id && kept("picked")) || {}, undefined];
    fill(draftOf(page.id));
  }
  if (shown) followUndo(shown.undone);
  const isBusy = Boolean(shown?.doing);
  byId("composer").hidden = Boolean(page.isMissing);
  byId("stop").hidden = !isBusy;
  byId("draft").placeholder = isBusy ? "Steer the turn…" : "A task, or / for commands";
  offer("agent", Object.keys(start.agents ?? {}), start.agents);
  offer("model", start.models ?? []);
  completion.draw();
}

export function addToDraft(text) {
  if (text) fill([byId("draft").value, text].filter(Boolean).join("\n"));
}

function fill(text) {
  if (byId("draft").value !== text) byId("draft").value = text;
  keepDraft(target.id, text);
  completion.draw();
}

// An undo puts its message in the box, and a redo takes it out, unless the user has typed there.
function followUndo(text) {
  const typed = byId("draft").value;
  if (undone !== undefined && text !== undone && (!typed || typed === undone)) {
    fill(text ?? "");
    removeUndoneImages();
    removeUndoneImages = attachments.offerAgain(pieces.get("undone images"));
  }
  undone = text;
}

function offer(name, choices, descriptions = {}) {
  const current = picked[name] ?? (session() ?? pieces.get("folder"))?.[name];
  // Unless the config names a model, none is chosen until the first message.
  const names = [...new Set([...choices, current ?? ""])];
  // On a phone, a model's provider would take all the room.
  const option = (value) =>
    element(
      "option",
      { value, title: descriptions[value] ?? "" },
      value.replace(/^[^/]+\//, "") || "default",
    );
  const group = ([label, values]) => element("optgroup", { label }, values.map(option));
  const groups = Map.groupBy(names, (value) => value.match(/^([^/]+)\//)?.[1] ?? `${name}s`);
  drawList(byId(name), [...groups], group, ([, values]) => values.join());
  if (byId(name).value !== current) byId(name).value = current;
  byId(name).hidden = !names.some(Boolean);
}

async function pick(name, value) {
  picked[name] = value;
  if (!target.id) return keep("picked", picked); // It goes with the first message.
  try {
    const choice = request("POST", `/_page/session/${target.id}/choose`, { [name]: value });
    sending = choice.catch(() => {});
    await choice;
  } finally {
    delete picked[name];
    draw(page);
  }
}

function submit() {
  const [text, files, before] = [byId("draft").value, attachments.take(), sending];
  if (!text.trim() && !files.length) return;
  fill("");
  if (text.trim() === "/help") return completion.showHelp();
  showEnd();
  const [to, choices] = [target, { ...picked }];
  sending = reporting(async () => {
    await before;
    try {
      await send(to, { text, files: await attachments.parts(files) }, choices);
    } catch (error) {
      // Nothing that was typed is lost.
      fill([text, byId("draft").value].filter(Boolean).join("\n"));
      attachments.putBack(files);
      throw error;
    }
  })();
}

async function send(to, message, choices) {
  if (to.id) return request("POST", `/_page/session/${to.id}/say`, message);
  to.id = (await request("POST", "/_page/session", { ...message, ...choices })).id;
  keep("picked", {});
  if (to !== target) return; // The user has gone on to another session.
  // What they have typed since goes along.
  picked = {};
  keepDraft("", "");
  keepDraft(to.id, byId("draft").value);
  location.hash = to.id;
}
