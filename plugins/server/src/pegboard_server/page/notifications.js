// Telling the user of a session that needs an answer or has finished, when they are not looking.

import { byId, say } from "./dom.js";
import { pieces, reporting } from "./server.js";

let before = null;

const isOn = () =>
  globalThis.Notification?.permission === "granted" && localStorage.getItem("notify") === "on";

export function setUp() {
  byId("notify").onclick = reporting(async () => {
    if (isOn()) localStorage.removeItem("notify");
    else if ((await Notification.requestPermission()) === "granted")
      localStorage.setItem("notify", "on");
    else
      throw new Error(
        "The browser does not let this page notify you. See its settings for this site.",
      );
    label();
  });
  label();
}

function label() {
  say("notify", globalThis.Notification && (isOn() ? "Stop notifying" : "Notify me"));
}

export function draw({ id: shown }) {
  const active = pieces.get("active");
  if (before && active !== before && isOn()) {
    for (const [id, { title }] of Object.entries({ ...before, ...active })) {
      const status = active[id]?.status ?? "idle";
      const isSeen = id === shown && document.hasFocus();
      if (status !== before[id]?.status && status !== "working" && !isSeen)
        notify(id, title, status);
    }
  }
  before = active;
}

function notify(id, title, status) {
  const body = status === "waiting" ? "It needs an answer." : "Its turn has ended.";
  try {
    // With a tag, several tabs show one notification between them.
    new Notification(title || "Pegboard", { body, tag: `${id} ${status}` }).onclick = () => {
      location.hash = id;
      focus();
    };
  } catch {
    say("notice", "This browser does not show a page's own notifications."); // as on Android
  }
}
