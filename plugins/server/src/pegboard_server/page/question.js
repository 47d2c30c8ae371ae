// What waits for the user: a question or an offer. It follows the conversation, covers nothing and
// never takes the focus from what is being typed.

import { addToDraft } from "./composer.js";
import { showEnd } from "./conversation.js";
import { diff } from "./diff.js";
import { button, byId, drawList, element, markdown } from "./dom.js";
import { keep, kept } from "./drafts.js";
import { act, pieces, reporting, request, session } from "./server.js";
import { exact } from "./words.js";

// A click or a key that was meant for what was there before must not answer this.
const ARMING_MILLISECONDS = 500;

export function draw() {
  const [holder, asked] = [byId("question"), pieces.get("question")];
  const [old, hadFocus] = [holder.firstChild, holder.contains(document.activeElement)];
  const typed = session() && kept(`words ${session().id}`);
  if (typed && !old && typed.id !== asked?.id) {
    keep(`words ${session().id}`, null);
    addToDraft(typed.text); // Its question was closed while the page was away.
  }
  drawList(holder, asked ? [asked] : [], drawQuestion, ({ id }) => id);
  if (old && old !== holder.firstChild) {
    addToDraft(old.unusedWords()); // It was answered in another window, or withdrawn.
    keep(old.wordsKey, null);
    if (hadFocus) (holder.firstChild ?? byId("draft")).focus();
  }
  drawList(byId("offer"), pieces.get("offer") ? [pieces.get("offer")] : [], drawOffer);
}

function drawQuestion(asked) {
  const { id, text, choices, consents, draft = "" } = asked;
  const [, heading, reason] = text.match(/^([^?\n]*\?|.*)\s*([\s\S]*)$/);
  const wordy = choices.find((choice) => choice.wants_text);
  const label = choices.length ? "Add words to your answer" : "Your answer";
  const wordsKey = `words ${session().id}`;
  const typed = kept(wordsKey);
  const words = element("textarea", {
    rows: 1,
    placeholder: label,
    ariaLabel: label,
    value: typed?.id === id ? typed.text : draft,
  });
  let isAnswered = false;
  const settle = reporting(async (path, body) => {
    [controls.disabled, isAnswered] = [true, Boolean(body)];
    card.focus({ preventScroll: true });
    showEnd();
    try {
      await request("POST", path, body);
      if (isAnswered && kept(wordsKey)?.id === id) keep(wordsKey, null);
    } catch (error) {
      [controls.disabled, isAnswered] = [false, false];
      if (!card.isConnected) addToDraft(card.unusedWords());
      throw error;
    }
  });
  const answer = (key) => settle(`/_page/answer/${id}`, { key, text: words.value });
  words.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (words.value.trim() && (wordy || !choices.length)) answer(wordy?.key ?? "");
  };
  const choose = (choice) =>
    button(
      exact(choice.label),
      () => answer(choice.key),
      consents[choice.key] === "once" ? "primary" : "",
    );
  const buttons = choices.map(choose);
  // "no, with a message" would promise a chance to write one. Without words, it is a plain no.
  function labelRefusal() {
    if (consents[wordy?.key] !== "no") return;
    const label = words.value.trim() ? wordy.label : wordy.label.split(",")[0];
    buttons[choices.indexOf(wordy)].textContent = exact(label);
  }
  labelRefusal();
  words.oninput = () => {
    keep(wordsKey, { id, text: words.value });
    labelRefusal();
  };
  const controls = armedLater(
    element(`div.choices${asked.is_list ? ".list" : ""}`, {}, buttons),
    element(
      "div.words",
      {},
      words,
      !choices.length && button("Answer", () => answer(""), "primary"),
      button("Dismiss", () => settle(`/question/${id}/reject`), "plain"),
    ),
  );
  const card = element(
    "section.card",
    { ariaLabel: "Question", tabIndex: -1 },
    asked.text_tree
      ? markdown(asked.text_tree)
      : [element("h2", {}, exact(heading)), reason && element("p.reason", {}, exact(reason))],
    detail(asked),
    controls,
  );
  card.wordsKey = wordsKey;
  card.unusedWords = () => (isAnswered || words.value === draft ? "" : words.value);
  return card;
}

// All of it, however long: nobody should approve what they were not shown.
function detail({ detail, syntax, tree }) {
  if (tree) return markdown(tree);
  if (!detail) return null;
  if (syntax === "diff") return diff(detail, { room: Infinity, named: true });
  return element(syntax === "bash" ? "pre.command" : "pre.output", {}, exact(detail));
}

function drawOffer({ title, tree, label, command }) {
  const accept = reporting(() => {
    showEnd();
    return act("accept", { mark: session().mark, command });
  });
  const controls = armedLater(element("div.choices", {}, button(label, accept, "primary")));
  return element(
    "section.card",
    { ariaLabel: title },
    element("h2", {}, title),
    markdown(tree),
    controls,
  );
}

function armedLater(...controls) {
  const fieldset = element("fieldset", { disabled: true }, controls);
  setTimeout(() => {
    fieldset.disabled = false;
  }, ARMING_MILLISECONDS);
  return fieldset;
}
