// What was said and done in the session that is shown.

import * as attachments from "./attachments.js";
import { drawCall, drawRun, isMinor } from "./calls.js";
import { diff } from "./diff.js";
import { button, byId, drawList, element, markdown, say } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { folding, output } from "./folding.js";
import { act, items, pieces, reporting, session } from "./server.js";
import { offerMove } from "./undo.js";
import { count, dollars, duration, joined, visible } from "./words.js";

const MISSING = "There is no such session. It was deleted, or nothing had been said in it.";
const UNANSWERED = "Not answered";
const NEAR_END = 40;
let isAtEnd = true;

const DRAW = {
  user: drawUser,
  reply: ({ id, thought, tree }) =>
    element(
      "div.reply",
      {},
      thought &&
        folding(`thought ${id}`, "Reasoning", () => [element("p.thought", {}, visible(thought))]),
      markdown(tree),
    ),
  call: drawCall,
  end: drawEnd,
  compaction: ({ id, tree }) =>
    element(
      "div.notice",
      {},
      folding(id, "The history was shortened.", () => [markdown(tree)]),
    ),
  notice: ({ text, level }) => element(`p.notice.${level}`, {}, visible(text)),
  asked: ({ text }) => element("p.notice", {}, text && `You were asked: ${visible(text)}`),
  command: ({ text }) => element("p.typed", {}, visible(text)),
  output: drawAnswer,
  failure: ({ text }) => element("p.notice.failure", {}, visible(text)),
};

export function setUp() {
  const scroller = byId("scroller");
  let lastTop = 0;
  // Only scrolling up lets go of the end: growing text must not.
  scroller.onscroll = () => {
    const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END;
    isAtEnd = isNear || (isAtEnd && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
    offerEnd();
  };
  // What the user unfolds opens downward, from where they clicked.
  byId("conversation").addEventListener(
    "click",
    ({ target }) => {
      if (target.closest("summary, .shortened button"))
        isAtEnd = session()?.status === "working" && isAtEnd;
    },
    { capture: true },
  );
  const observer = new ResizeObserver(() => (isAtEnd ? showEnd() : scroller.onscroll()));
  for (const each of [scroller, byId("column")]) observer.observe(each);
  byId("latest").onclick = showEnd;
}

export function showEnd() {
  isAtEnd = true;
  byId("scroller").scrollTop = byId("scroller").scrollHeight;
  offerEnd();
}

function offerEnd() {
  say("latest", !isAtEnd && (pieces.get("question") ? "↓ A question waits" : "↓ Latest"));
}

export function draw({ isMissing, isLoading }) {
  const shown = session();
  const drawRow = (row) => (Array.isArray(row) ? drawRun(row) : DRAW[row.kind](row));
  drawList(byId("conversation"), rowsOf(items()), drawRow, (row) =>
    Array.isArray(row) ? row.map(({ id }) => id).join() : row,
  );
  byId("conversation").ariaBusy = String(shown?.status === "working");
  byId("conversation").classList.toggle("idle", shown?.status === "idle");
  const fate = shown?.status === "idle" ? UNANSWERED : "Waits for the next step";
  const unsent = (shown?.unsent ?? []).map((text, index) => [text, fate, index]);
  drawList(byId("unsent"), unsent, drawUnsent, String);
  drawList(byId("lineage"), shown?.parent ? [shown.parent] : [], (parent) =>
    element(
      "a",
      { href: `#${parent}` },
      shown.subagent
        ? "The session that started this sub-agent"
        : "The session that this was forked from",
    ),
  );
  byId("lineage").hidden = !shown?.parent;
  const welcome =
    !pieces.get("order")?.length &&
    !isLoading &&
    pieces.has("folder") &&
    `Say what you want done in ${pieces.get("folder").path}`;
  say("empty", pieces.get("problem") ?? (isMissing ? MISSING : welcome));
  offerEnd();
}

// A row is an item, or a list of minor calls.
function rowsOf(all) {
  const rows = [];
  for (const item of all) {
    if (item.kind === "reply" && !item.tree.length && !item.thought) continue;
    if (!isMinor(item)) rows.push(item);
    else if (Array.isArray(rows.at(-1))) rows.at(-1).push(item);
    else rows.push([item]);
  }
  return rows;
}

function drawUser(message) {
  const { id, title, text, images, unanswered } = message;
  const fork = async () => {
    const made = await act("fork", { mark: session().mark, at: id });
    keepDraft(made.id, text);
    attachments.offerAgain(images);
    location.hash = made.id;
  };
  const said = element("p", {}, visible(text));
  return element(
    "article.user",
    {},
    element(
      "div.bubble",
      {},
      title ? folding(id, visible(title), () => [said]) : said,
      images.map((src) => element("img", { src, alt: "An attached image" })),
    ),
    unanswered && element("small.warning", {}, UNANSWERED),
    element(
      "div.tools",
      {},
      button(
        "Rewind to here",
        reporting(() => offerMove(message)),
        "plain rewind",
      ),
      button("Fork from here", reporting(fork), "plain"),
    ),
  );
}

const drawUnsent = ([text, fate]) =>
  element(
    "article.user.unsent",
    {},
    element("div.bubble", {}, element("p", {}, visible(text))),
    element("small", {}, fate),
  );

function drawEnd({ status, reason, seconds, cost, changed }) {
  const facts = joined(
    changed && `${count(changed, "file")} changed`,
    seconds && duration(seconds),
    cost && dollars(cost),
  );
  const tone = status === "failed" ? "failure" : "warning";
  return element(
    "div.end",
    {},
    reason && element(`p.${tone}`, {}, visible(reason)),
    facts && element("p.facts", {}, facts),
  );
}

// A command answers in plain text, which may be a diff, or have columns that must not wrap.
function drawAnswer({ id, text }) {
  if (/^--- .*\n\+\+\+ /m.test(text)) return diff(text, { key: id, named: true });
  const name = /\S {2,}\S/.test(text) ? "div.answer.columns" : "div.answer";
  return element(name, { tabIndex: 0 }, output(id, text, 200));
}
