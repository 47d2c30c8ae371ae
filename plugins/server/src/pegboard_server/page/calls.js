// A call: one line that says what it was and how it went, and below it what is worth seeing.

import { diff, tally } from "./diff.js";
import { element, markdown } from "./dom.js";
import { folding, output } from "./folding.js";
import { clock } from "./status.js";
import { duration, exact, visible } from "./words.js";

const OUTCOMES = {
  queued: "not started",
  waiting: "waits for you",
  error: "failed",
  denied: "refused",
  interrupted: "interrupted",
  cut: "cut off",
};
const LINES = { start: 4, end: 8, diff: 30, whole: 200 };
const NAMED_IN_A_RUN = 6;

export const isMinor = (item) =>
  item.status === "ok" && item.view?.minor && !item.files.length && !item.view.notes;

// Calls that only looked at things share one line: "read a, b · grep c".
export function drawRun(calls) {
  if (calls.length === 1) return drawCall(calls[0]);
  const parts = [...Map.groupBy(calls.map(titleOf), ([verb]) => verb)].flatMap(
    ([verb, titles], index) => {
      const names = [...new Set(titles.map(([, subject]) => subject))];
      const more =
        names.length > NAMED_IN_A_RUN ? ` and ${names.length - NAMED_IN_A_RUN} more` : "";
      return [
        index > 0 && " · ",
        element("b", {}, verb),
        ` ${names.slice(0, NAMED_IN_A_RUN).join(", ")}${more}`,
      ];
    },
  );
  const run = folding(`run ${calls[0].id}`, element("span.title", {}, parts), () =>
    calls.map(drawCall),
  );
  return element("div.call.ok.minor", {}, run);
}

export function drawCall(call) {
  const [verb, subject] = titleOf(call);
  const summary = [
    element("span.title", {}, element("b", {}, verb), ` ${subject}`),
    call.files?.length > 0 && tally(call.files),
    element("span.marks", {}, marksOf(call)),
  ];
  // While it waits, the question below it shows the command or the diff. So does an offer.
  const isOpen = !isMinor(call) && call.status !== "waiting" && !call.offered;
  const name = `div.call.${call.status}${isMinor(call) ? ".minor" : ""}`;
  return element(
    name,
    {},
    folding(call.id, summary, () => body(call), isOpen),
  );
}

function titleOf({ title }) {
  const [, verb, subject] = exact(title).match(/^(\S*) ?(.*)$/s);
  return [verb, subject];
}

function marksOf({ status, view, began, ended, waits }) {
  const waited = waits.reduce((total, [from, to]) => total + to - from, 0);
  if (status === "running") return ["running ", clock(began + waited)];
  const own = view?.marks ?? [];
  const outcome = status === "error" && own.length ? null : OUTCOMES[status];
  const took = ended - began - waited;
  return [outcome, ...own.map(visible), took >= 1 && duration(took)].filter(Boolean).join(" · ");
}

function body(call) {
  const { id, title, input, view, files = [], images = [] } = call;
  const isCut = typeof input.command === "string" && !title.includes(input.command.trim());
  const named = files.length > 1 || files.some((file) => !title.includes(file.label));
  return [
    isCut && element("pre.command", {}, exact(input.command)),
    call.document?.length > 0 && drawDocument(call),
    files.length > 0 &&
      !call.document?.length &&
      diff(files.map((file) => file.diff).join(""), { key: `diff ${id}`, room: LINES.diff, named }),
    result(call),
    view?.notes && output(`notes ${id}`, view.notes, LINES.diff),
    ...images.map((src) => element("img", { src, alt: `An image from ${title}` })),
    call.status === "cut" && element("p.quiet", {}, "It may or may not have had its effect."),
  ];
}

// A new Markdown file, such as a plan, is for reading. Its exact text is a click away.
function drawDocument({ id, document, files }) {
  const page = Object.assign(markdown(document), { tabIndex: 0 });
  page.classList.add("document");
  const source = folding(`source ${id}`, "Source", () => [diff(files[0].diff)]);
  return element("div", {}, page, element("div.source", {}, source));
}

function result(call) {
  const { id, view, tree } = call;
  if (tree) return markdown(tree);
  const text = view ? view.body || (view.minor ? call.output : "") : call.output;
  if (!text.trim()) return null;
  if (view?.syntax === "diff") return diff(text, { key: id, named: true });
  if (!view || (view.folded && view.tail)) return output(`output ${id}`, text, LINES.end, true);
  return output(`output ${id}`, text, view.folded ? LINES.start : LINES.whole, view.tail);
}
