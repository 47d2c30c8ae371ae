// Approvals and questions, and the panel for everything else.

import { post } from "./api.js";
import { button, byId, code, diff, element, visible } from "./dom.js";

const waiting = new Map();
let shownFor = null;

export const isWaiting = (sessionID) => [...waiting.values()].some((asked) => asked.sessionID === sessionID);

export function setWaiting(list) {
  waiting.clear();
  list.forEach((asked) => waiting.set(asked.id, asked));
}

export function hear({ type, properties }) {
  if (type.endsWith(".asked")) waiting.set(properties.id, properties);
  else if (properties.requestID) waiting.delete(properties.requestID);
}

export function showWaiting(sessionID, report) {
  const dialog = byId("question");
  const asked = [...waiting.values()].find((each) => each.sessionID === sessionID);
  if (asked?.id === shownFor) return;
  shownFor = asked?.id;
  if (!asked) return dialog.close();

  const { text, syntax, choices } = asked.metadata;
  // Not even colour is dropped here: to a shell, the `;` in such a code begins a command.
  const detail = asked.metadata.detail.replaceAll("\x1b", "\\u001b");
  const takesText = !choices.length || choices.some((choice) => choice.wants_text);
  const placeholder = asked.questions ? "Your answer" : "A message to go with a no";
  const words = element("input", { placeholder, ariaLabel: placeholder });
  const answer = (key) => post(`/answer/${asked.id}`, { key, text: words.value }).catch(report);
  const dismiss = () => post(`/question/${asked.id}/reject`).catch(report);
  words.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) answer(choices.find((choice) => choice.wants_text)?.key ?? "");
  };
  const offered = choices.length ? choices : [{ key: "", label: "Answer" }];
  dialog.replaceChildren(
    // The focus starts here, so that a key meant for the draft presses no button.
    element("h2", { tabIndex: -1, autofocus: true }, visible(text)),
    ...(detail ? [syntax === "diff" ? diff(detail) : code(detail)] : []),
    ...(choices.length ? [] : [words]),
    element(
      "div",
      { className: "choices" },
      offered.map(({ key, label, consent }) =>
        button(visible(label), () => answer(key), consent === "once" ? "primary" : ""),
      ),
      choices.length > 0 && takesText && words,
      asked.questions && button("Dismiss", dismiss),
    ),
  );
  dialog.oncancel = dismiss;
  dialog.close();
  dialog.showModal();
}

export function showPanel(title, ...contents) {
  const panel = byId("panel");
  const heading = element("header", {}, element("h2", {}, title), button("Close", () => panel.close()));
  panel.replaceChildren(heading, ...contents);
  panel.showModal();
}
