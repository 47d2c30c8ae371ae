// Undo, rewind and redo. Each shows what it would do, and then asks.

import { fileList } from "./changes.js";
import { element } from "./dom.js";
import { confirmButton, showFailure, showPanel } from "./panel.js";
import { act, items, session } from "./server.js";
import { count, visible } from "./words.js";

const VERBS = { add: "create", delete: "delete", update: "restore" };
const INHERITED =
  "This reaches back to before the fork. The original session works in the same folder, and loses these changes too.";

// Goes back to before one of the user's messages or, without one, forward again.
export async function offerMove(message) {
  const { mark, undone } = session();
  const [verb, wish] = [message ? "Undo" : "Redo", { mark, at: message?.id }];
  const said = items().filter((item) => item.kind === "user");
  const later = message ? said.length - 1 - said.findIndex(({ id }) => id === message.id) : 0;
  const leave = new Set();
  const preview = () => act("move", { ...wish, leave: [...leave], preview: true });
  const whole = await preview();
  const confirm = confirmButton("", () => act("move", { ...wish, leave: [...leave] }));
  const problems = element("div");

  function describe({ files, left }) {
    confirm.textContent = files.length
      ? `${verb} and change ${count(files.length, "file")}`
      : `${verb} the conversation only`;
    confirm.disabled = false;
    const list = element(
      "ul",
      {},
      left.map((line) => element("li", {}, visible(line))),
    );
    problems.replaceChildren(
      ...(left.length ? [element("p.warning", {}, "This stays as it is:"), list] : []),
    );
  }

  // Leaving one file out may hold others back, so the server is asked again.
  let latest;
  function tickBox({ path, label }) {
    const box = element("input", {
      type: "checkbox",
      checked: true,
      ariaLabel: `Include ${label}`,
    });
    box.onchange = () => {
      if (box.checked) leave.delete(path);
      else leave.add(path);
      confirm.disabled = true;
      const asked = preview();
      latest = asked;
      asked.then((planned) => asked === latest && describe(planned), showFailure);
    };
    return box;
  }

  describe(whole);
  showPanel(
    message ? "Go back to before this message?" : "Bring back this turn?",
    [
      element("blockquote", {}, visible((message?.text ?? undone).slice(0, 300))),
      later > 0 && element("p", {}, `This also takes back ${count(later, "later message")}.`),
      whole.inherited && whole.files.length > 0 && element("p.warning", {}, INHERITED),
      problems,
      ...(whole.files.length
        ? fileList(whole.files, VERBS, whole.selective ? tickBox : undefined)
        : ["No file would change."]),
    ],
    [confirm],
  );
}
