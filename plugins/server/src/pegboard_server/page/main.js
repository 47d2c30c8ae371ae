// Which session is shown. Each change from the server redraws every part from `pieces`.

import { tellOfLost } from "./attachments.js";
import * as composer from "./composer.js";
import * as conversation from "./conversation.js";
import { byId, hasKeyboard, say } from "./dom.js";
import * as header from "./header.js";
import * as notifications from "./notifications.js";
import * as question from "./question.js";
import { folder, follow, pieces, stopFollowing } from "./server.js";
import * as sidebar from "./sidebar.js";
import * as status from "./status.js";

const PARTS = [sidebar, header, conversation, question, status, composer, notifications];

// A browser has six connections for all its tabs, so of those that are hidden only one listens.
let isLookout = false;
let followed = null;
let shownId = "";

function connect() {
  const query = document.hidden && !isLookout ? null : { session: shownId, ...sidebar.query() };
  if (JSON.stringify(query) === followed) return;
  followed = JSON.stringify(query);
  if (query) follow(query, () => draw({ isMissing: Boolean(shownId) && !pieces.has("session") }));
  else stopFollowing();
}

function draw(page) {
  for (const part of PARTS) part.draw({ id: shownId, ...page });
}

// Nothing of the last session stays, even for the moment until the server answers.
function open() {
  shownId = location.hash.slice(1, 101);
  for (const name of [...pieces.keys()])
    if (!["folder", "list", "active"].includes(name)) pieces.delete(name);
  say("notice", "");
  byId("panel").close();
  sidebar.show(false);
  draw({ isLoading: Boolean(shownId) });
  conversation.showEnd();
  if (hasKeyboard()) byId("draft").focus();
  connect();
}

// The second click of a double click would land on whatever the first has brought up.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button")) {
    event.stopPropagation();
    event.preventDefault();
  }
}

function start() {
  sidebar.setUp(connect);
  for (const part of [header, conversation, status, composer, notifications]) part.setUp();
  addEventListener("click", ignoreSecondClick, { capture: true });
  addEventListener("hashchange", open);
  document.addEventListener("visibilitychange", connect);
  navigator.locks?.request(`lookout ${folder}`, () => {
    isLookout = true;
    connect();
    return new Promise(() => {}); // until the tab is closed
  });
  open();
  tellOfLost();
}

// The password has done its work, and should not stay on show or be bookmarked.
const hasPassword = () => Boolean(new URL(document.URL).password);
if (hasPassword()) {
  location.replace(location.origin + location.pathname + location.search + location.hash);
}
// With a # in the address, Firefox has now changed that without loading the page again.
if (!hasPassword()) start();
