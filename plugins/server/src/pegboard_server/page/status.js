// What the agent is doing and for how long, and what the session has used.

import { byId, element, say } from "./dom.js";
import { pieces, serverTime, session } from "./server.js";
import { dollars, joined, visible, wholeSeconds } from "./words.js";

const SILENT_SECONDS = 5;

// An element that shows the time since a moment, and keeps counting.
export function clock(since) {
  return Object.assign(element("span.clock", {}, wholeSeconds(serverTime() - since)), { since });
}

export function setUp() {
  setInterval(() => {
    if (document.body.classList.contains("offline")) return;
    for (const each of document.querySelectorAll(".clock"))
      each.textContent = wholeSeconds(serverTime() - each.since);
    say("doing", doing(session()));
  }, 500);
}

export function draw() {
  const shown = session();
  say("doing", doing(shown));
  byId("doing").className = shown?.doing?.retry ? "retrying" : (shown?.status ?? "");
  const { approval, sandbox, pending, elsewhere } = shown ?? pieces.get("folder") ?? {};
  const modes = elsewhere
    ? ["open in another window", ...elsewhere]
    : [approval && `approval ${approval}`, sandbox && `sandbox ${sandbox}`];
  const problem = !shown && pieces.get("folder")?.problem;
  byId("usage").textContent =
    problem || joined(pending && "The new model takes the next turn", ...used(shown), ...modes);
}

function doing(shown) {
  if (!shown?.doing) return "";
  if (shown.status === "waiting") return "Waiting for your answer";
  const [{ label, since, heard, retry }, now] = [shown.doing, serverTime()];
  if (retry) {
    const next =
      retry.at > now
        ? `in ${wholeSeconds(retry.at - now + 1)}`
        : `has waited ${wholeSeconds(now - retry.at)}`;
    return `${visible(retry.reason)} Attempt ${retry.attempt} ${next}`;
  }
  const silence =
    heard && now - heard > SILENT_SECONDS && `nothing new for ${wholeSeconds(now - heard)}`;
  return joined(label, wholeSeconds(now - since), silence);
}

function used(shown) {
  if (!shown?.tokens) return [];
  const { tokens, window, cost } = shown;
  const size = window
    ? `${Math.round((100 * tokens) / window)}% of context`
    : `${tokens.toLocaleString()} tokens`;
  return [size, cost === null ? "cost unknown" : dollars(cost)];
}
