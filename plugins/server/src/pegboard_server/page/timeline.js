// Where a turn's time went: its steps, their calls, and its sub-agents' steps.

import { get } from "./api.js";
import { element, visible } from "./dom.js";

export async function timeline(sessionID) {
  const messages = await get(`/session/${sessionID}/message`);
  const children = await get(`/session/${sessionID}/children`);
  const agents = await Promise.all(
    children.map(async (child) => ({ ...child, rows: rowsOf(await get(`/session/${child.id}/message`), 1) })),
  );
  const turns = messages.filter(({ info }) => info.role === "user").reverse();
  return turns.map(({ info, parts }) => {
    const rows = rowsOf(messages.filter((message) => message.info.parentID === info.id), 0);
    const start = info.time.created;
    const end = Math.max(start + 1, ...rows.map((row) => row.end));
    for (const agent of agents.filter(({ time }) => time.created >= start && time.created <= end)) {
      const ended = Math.max(agent.time.created, ...agent.rows.map((row) => row.end));
      rows.push({ label: agent.title, kind: "agent", depth: 0, start: agent.time.created, end: ended }, ...agent.rows);
    }
    const heading = element("h3", {}, parts[0].text.slice(0, 80));
    return element("section", { className: "timeline" }, heading, rows.map((row) => bar(row, start, end)));
  });
}

function rowsOf(messages, depth) {
  const steps = messages.filter(({ info }) => info.role === "assistant");
  return steps.flatMap(({ info, parts }, index) => [
    { label: `Step ${index + 1}`, kind: "step", depth, start: info.time.created, end: info.time.completed ?? Date.now() },
    ...parts
      .filter(({ state }) => state?.time)
      .map(({ state }) => ({ label: state.title, kind: "call", depth: depth + 1, end: Date.now(), ...state.time })),
  ]);
}

function bar({ label, kind, depth, start, end }, from, to) {
  const span = element("span", { className: kind });
  span.style.marginLeft = `${((start - from) / (to - from)) * 99}%`;
  span.style.width = `${((end - start) / (to - from)) * 99}%`;
  const name = element("span", { title: label }, visible(label));
  name.style.paddingLeft = `${depth}rem`;
  const took = end - start < 1000 ? `${end - start} ms` : `${((end - start) / 1000).toFixed(1)} s`;
  return element("div", {}, name, element("span", { className: "track" }, span), element("time", {}, took));
}
