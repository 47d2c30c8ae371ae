// A unified diff, with line numbers and the changed words marked.

import { element } from "./dom.js";
import { shortened } from "./folding.js";
import { exact } from "./words.js";

const KINDS = { "+": "added", "-": "removed", " ": "same" };
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

export function diff(text, { key = null, room = 400, named = false } = {}) {
  const rows = parse(exact(text.replaceAll("\r\n", "\n")).replace(/\n$/, "").split("\n"), named);
  pairUp(rows);
  return shortened(key, rows, room, (some) => element("div.diff", {}, some.map(drawRow)));
}

export function tally(files) {
  const sum = (side) => files.reduce((total, file) => total + file[side], 0);
  const [added, removed] = [sum("added"), sum("removed")];
  return element(
    "span.tally",
    {},
    added > 0 && element("span.added", {}, ` +${added}`),
    removed > 0 && element("span.removed", {}, ` −${removed}`),
  );
}

// A hunk's header says how many lines it has, so a removed "-- a" is never taken for a file's name.
function parse(lines, named) {
  const rows = [];
  let [before, after, left, oldName] = [0, 0, 0, ""];
  for (const line of lines) {
    const [kind, hunk] = [KINDS[line[0]], line.match(HUNK)];
    if (hunk) {
      [before, after, left] = [
        Number(hunk[1]),
        Number(hunk[3]),
        Number(hunk[2] ?? 1) + Number(hunk[4] ?? 1),
      ];
      if (rows.at(-1)?.sign) rows.push({ kind: "gap", text: "⋯" });
    } else if (left > 0 && kind) {
      rows.push({
        kind,
        sign: line[0],
        text: line.slice(1),
        number: kind === "removed" ? before : after,
      });
      if (kind !== "added") before++;
      if (kind !== "removed") after++;
      left -= kind === "same" ? 2 : 1;
    } else if (line.startsWith("--- ")) oldName = line.slice(4);
    else if (!line.startsWith("+++ ")) rows.push({ kind: "note", text: line });
    else if (named)
      rows.push({ kind: "file", text: line === "+++ /dev/null" ? oldName : line.slice(4) });
  }
  return rows;
}

// Where some lines are replaced by as many, each is compared with its counterpart.
function pairUp(rows) {
  const kinds = rows.map(({ kind }) => ({ removed: "-", added: "+" })[kind] ?? " ").join("");
  for (const { 1: removed, 2: added, index } of kinds.matchAll(/(?<!-)(-+)(\++)/g)) {
    if (removed.length !== added.length) continue;
    for (let at = index; at < index + removed.length; at++) {
      const [old, fresh] = [rows[at], rows[at + removed.length]];
      [old.counterpart, fresh.counterpart] = [fresh.text, old.text];
    }
  }
}

function marked(text, counterpart) {
  const [own, other] = [text, counterpart].map((line) => line.match(/\w+|[^\w]/gu) ?? []);
  const most = Math.min(own.length, other.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === other[start]) start++;
  while (start + end < most && own.at(-1 - end) === other.at(-1 - end)) end++;
  const [lead, middle, rest] = [
    own.slice(0, start),
    own.slice(start, own.length - end),
    own.slice(own.length - end),
  ];
  if (![...lead, ...rest].join("").trim()) return [text];
  return [lead.join(""), middle.length > 0 && element("mark", {}, middle.join("")), rest.join("")];
}

function drawRow({ kind, sign, text, number, counterpart }) {
  const row = element(
    `div.${kind}`,
    {},
    element("span", {}, counterpart === undefined ? text || " " : marked(text, counterpart)),
  );
  if (sign) row.dataset.gutter = `${number} ${sign}`;
  return row;
}
