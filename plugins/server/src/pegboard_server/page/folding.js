// Showing less until the user asks. What they have opened stays open when it is drawn again.

import { button, element } from "./dom.js";
import { count, visible } from "./words.js";

const opened = new Map();

// The contents are made only when they are first shown.
export function folding(key, summary, contents, isOpen = false) {
  const heading = element("summary", {}, summary);
  const details = element("details", { open: opened.get(key) ?? isOpen }, heading);
  const fill = () => {
    if (details.open && details.children.length === 1)
      details.append(...contents().filter(Boolean));
  };
  heading.onclick = () => key && opened.set(key, !details.open);
  details.ontoggle = fill;
  fill();
  return details;
}

// The first lines or the last, with a button for the rest. `draw` makes an element of some lines.
export function shortened(key, lines, room, draw, keepsEnd = false) {
  if (opened.get(key) || lines.length <= room + 2) return draw(lines);
  const expand = () => {
    if (key) opened.set(key, true);
    const whole = Object.assign(draw(lines), { tabIndex: 0 });
    block.replaceWith(whole);
    whole.focus({ preventScroll: true });
  };
  const more = button(
    `Show ${count(lines.length - room, keepsEnd ? "earlier line" : "more line")}`,
    expand,
    "plain",
  );
  const parts = keepsEnd ? [more, draw(lines.slice(-room))] : [draw(lines.slice(0, room)), more];
  const block = element("div.shortened", {}, parts);
  return block;
}

export function output(key, text, room, keepsEnd = false) {
  const lines = visible(text).replace(/^\n+/, "").trimEnd().split("\n");
  return shortened(
    key,
    lines,
    room,
    (some) => element("pre.output", {}, some.join("\n")),
    keepsEnd,
  );
}
