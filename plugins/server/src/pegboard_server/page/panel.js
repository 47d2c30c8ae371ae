// The one dialog. Only the user's own click opens it.

import { button, byId, element } from "./dom.js";

export function showPanel(title, contents, buttons = []) {
  const panel = byId("panel");
  const close = button(buttons.length ? "Cancel" : "Close", () => panel.close());
  panel.replaceChildren(
    element("h2", { id: "panel-title", tabIndex: -1 }, title),
    element("div.contents", { tabIndex: 0, role: "group", ariaLabel: title }, contents),
    element("footer", {}, element("p.failure", { role: "alert" }), close, buttons),
  );
  if (!panel.open) panel.showModal();
  (panel.querySelector("[autofocus]") ?? panel.firstChild).focus();
}

export function showFailure(error) {
  byId("panel").querySelector("footer .failure").textContent = error.message;
}

// Does its work once and closes the panel, or shows there why it could not.
export function confirmButton(label, work, className = "primary") {
  const confirm = button(label, run, className);
  async function run() {
    confirm.disabled = true;
    try {
      await work();
      if (confirm.isConnected) byId("panel").close();
    } catch (error) {
      showFailure(error);
      confirm.disabled = false;
    }
  }
  return confirm;
}
