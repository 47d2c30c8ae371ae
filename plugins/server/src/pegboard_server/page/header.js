// The session's title, and what can be done with the session as a whole.

import { showChanges } from "./changes.js";
import { byId, element } from "./dom.js";
import { confirmButton, showPanel } from "./panel.js";
import { act, address, items, reporting, request, session } from "./server.js";
import { showTimeline } from "./timeline.js";
import { offerMove } from "./undo.js";

const FORMATS = {
  markdown: "Markdown, to read or paste",
  html: "A web page of its own",
  jsonl: "JSON lines, which `pegboard sessions import` takes",
  otel: "An OpenTelemetry trace",
};

const path = () => `/session/${session().id}`;

export function setUp() {
  const actions = {
    changes: showChanges,
    undo: () => offerMove(lastRequest()),
    redo: () => offerMove(null),
    timeline: showTimeline,
    fork: async () => {
      location.hash = (await act("fork", { mark: session().mark })).id;
    },
    rename,
    export: offerExports,
    archive: () =>
      request("PATCH", path(), { time: { archived: session().archived ? 0 : Date.now() } }),
    delete: confirmDeletion,
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = reporting(action);
  byId("menu").onclick = () => byId("menu").hidePopover();
}

export function draw({ isMissing, isLoading }) {
  const shown = session();
  const title =
    shown?.title ?? (isMissing ? "No such session" : isLoading ? "Loading…" : "New session");
  byId("title").textContent = title;
  document.title = `${shown?.status === "waiting" ? "● " : ""}${title} · Pegboard`;
  for (const id of ["changes", "undo", "others"]) byId(id).hidden = !shown;
  byId("redo").hidden = typeof shown?.undone !== "string";
  byId("redo").disabled = shown?.status !== "idle";
  byId("undo").disabled = shown?.status !== "idle" || !lastRequest();
  byId("archive").textContent = shown?.archived ? "Unarchive" : "Archive";
}

// The message that began the last turn. Those that steered it go with it.
const lastRequest = () => items().findLast((item) => item.kind === "user" && !item.steers);

function rename() {
  const [target, input] = [
    path(),
    element("input", { value: session().title, ariaLabel: "Title", autofocus: true }),
  ];
  const save = confirmButton("Save", () => request("PATCH", target, { title: input.value }));
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    save.click();
  };
  showPanel("Rename", [input], [save]);
  input.select();
}

function offerExports() {
  const link = ([format, label]) =>
    element(
      "li",
      {},
      element("a", { href: address(`${path()}/export`, { format }), download: "" }, label),
    );
  showPanel("Export", [element("ul", {}, Object.entries(FORMATS).map(link))]);
}

function confirmDeletion() {
  const [target, { title, status }] = [path(), session()];
  const remove = async () => {
    await request("DELETE", target);
    location.hash = "";
  };
  const stops = status === "idle" ? "" : " Its turn is stopped.";
  const warning = `“${title}” and its sub-agents' sessions will be gone for good.${stops} Files stay as they are.`;
  showPanel(
    "Delete this session?",
    [element("p", {}, warning)],
    [confirmButton("Delete for good", remove, "danger")],
  );
}
