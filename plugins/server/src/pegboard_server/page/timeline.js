// Where each turn's time went: the model, calls, sub-agents, and waiting for the user.

import { element } from "./dom.js";
import { showPanel } from "./panel.js";
import { look } from "./server.js";
import { duration, visible } from "./words.js";

const LEGEND = { model: "Model", tool: "Call", agent: "Sub-agent", wait: "Waiting for you" };

export async function showTimeline() {
  const turns = (await look("timeline")).filter(({ rows }) => rows.length).reverse();
  const key = Object.entries(LEGEND).map(([kind, label]) =>
    element("span", {}, element(`i.${kind}`), label),
  );
  showPanel(
    "Timeline",
    turns.length
      ? [element("p.legend", {}, key), ...turns.map(drawTurn)]
      : ["Nothing has run yet."],
  );
}

function drawTurn({ title, rows }) {
  const from = Math.min(...rows.map((row) => row.began));
  const length = Math.max(from + 0.001, ...rows.map((row) => row.ended)) - from;
  const bar = (kind, began, ended) => {
    const made = element(`i.${kind}`);
    made.style.left = `${((began - from) / length) * 99}%`;
    made.style.width = `${((ended - began) / length) * 99}%`;
    return made;
  };
  const heading = element(
    "h3",
    {},
    element("span", {}, visible(title.slice(0, 200))),
    element("time", {}, duration(length)),
  );
  return element(
    "section.timeline",
    {},
    heading,
    rows.map((row) => drawRow(row, bar)),
  );
}

function drawRow({ kind, label, depth, began, ended, waits, session }, bar) {
  const waited = waits.reduce((total, [from, to]) => total + to - from, 0);
  const name = element(
    session ? "a" : "span",
    session ? { href: `#${session}` } : {},
    visible(label),
  );
  name.style.paddingLeft = `${depth * 0.8}rem`;
  name.title = label;
  return element(
    `div.row.${kind}`,
    {},
    name,
    element(
      "span.track",
      {},
      bar(kind, began, ended),
      waits.map(([from, to]) => bar("wait", from, to)),
    ),
    element(
      "span",
      {},
      element("time", {}, duration(ended - began - waited)),
      waited > 0 && element("small", {}, `waited ${duration(waited)}`),
    ),
  );
}
