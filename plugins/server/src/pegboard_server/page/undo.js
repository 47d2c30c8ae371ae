// Undo, rewind and redo. Each shows what it would do, and then asks.

import { fileList } from "./changes.js";
import { showEnd } from "./conversation.js";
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
  const move = (preview) => act("move", { ...wish, leave: [...leave], preview });
  const whole = await move(true);
  if (whole.elsewhere) return showEnd(); // The window that has the session asks, as a question.
  const confirm = confirmButton("", () => move(false));
  const [gitChanges, problems] = [element("div"), element("div")];

  function describe({ files, left, git }) {
    const changed = [files.length && count(files.length, "file"), git.lines.length && "git"];
    confirm.textContent = changed.some(Boolean)
      ? `${verb} and change ${changed.filter(Boolean).join(" and ")}`
      : `${verb} the conversation only`;
    confirm.disabled = false;
    gitChanges.replaceChildren(...warningList("This changes git:", git.lines));
    problems.replaceChildren(...warningList("This stays as it is:", left));
  }

  // Leaving one file out may hold others back, so the server is asked again.
  let latest;
  function tickBox(ariaLabel, include) {
    const box = element("input", { type: "checkbox", checked: true, ariaLabel });
    box.onchange = () => {
      include(box.checked);
      confirm.disabled = true;
      const asked = move(true);
      latest = asked;
      asked.then((planned) => asked === latest && describe(planned), showFailure);
    };
    return box;
  }
  const fileBox = ({ path, label }) =>
    tickBox(`Include ${label}`, (isIn) => (isIn ? leave.delete(path) : leave.add(path)));
  const gitBox = tickBox("Include git", (isIn) => {
    wish.leave_git = !isIn;
  });

  describe(whole);
  showPanel(
    message ? "Go back to before this message?" : "Bring back this turn?",
    [
      element("blockquote", {}, visible((message?.text ?? undone).slice(0, 300))),
      later > 0 && element("p", {}, `This also takes back ${count(later, "later message")}.`),
      whole.inherited && whole.files.length > 0 && element("p.warning", {}, INHERITED),
      whole.git.optional && element("label", {}, gitBox, " Include git"),
      gitChanges,
      problems,
      ...(whole.files.length
        ? fileList(whole.files, VERBS, whole.selective ? fileBox : undefined)
        : ["No file would change."]),
    ],
    [confirm],
  );
}

function warningList(heading, lines) {
  const rows = lines.map((line) => element("li", {}, visible(line)));
  return rows.length ? [element("p.warning", {}, heading), element("ul", {}, rows)] : [];
}
