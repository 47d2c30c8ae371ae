// The server is the one source. `pieces` mirrors what it sends, and nothing else changes that.

import { byId, say } from "./dom.js";

export const folder = new URLSearchParams(location.search).get("directory") ?? "";
export const pieces = new Map();

const LOST = "The server cannot be reached. What you see may be out of date. Trying again…";
const REFUSED = "The server's password has changed. Open the link that `pegboard serve` prints.";
const NOT_SENT = "There is no connection to the server, so nothing was sent.";
const SILENCE_SECONDS = 20; // four heartbeats
const RETRY_SECONDS = 0.5;

let following = null;
let clockOffset = 0;
let isConnected = true;

export const serverTime = () => Date.now() / 1000 + clockOffset;
export const items = () => (pieces.get("order") ?? []).map((id) => pieces.get(`item ${id}`));
export const session = () => pieces.get("session");

// From the origin, because the page's own address may hold the password, which fetch refuses.
export function address(path, query = {}) {
  const url = new URL(path, location.origin);
  url.search = new URLSearchParams(folder ? { ...query, directory: folder } : query);
  return url;
}

export async function request(method, path, body) {
  // Or it would take effect where nobody sees it.
  if (!isConnected) throw new Error(NOT_SENT);
  const headers = body ? { "Content-Type": "application/json" } : {};
  const response = await fetch(address(path), { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw await failure(response);
  return response.json();
}

// Asks for something in the session that is shown.
export const act = (name, body) => request("POST", `/_page/session/${session().id}/${name}`, body);
export const look = (name) => request("GET", `/_page/session/${session().id}/${name}`);

// Makes a handler whose failure is shown above the message box.
export function reporting(work) {
  return async (...args) => {
    say("notice", "");
    try {
      await work(...args);
    } catch (error) {
      say("notice", error.message);
    }
  };
}

export function stopFollowing() {
  following?.abort();
  following = null;
}

// Keeps `pieces` current, and calls `draw` after each change, until the next call of this.
export async function follow(query, draw) {
  stopFollowing();
  following = new AbortController();
  const { signal } = following;
  while (!signal.aborted) {
    let problem = LOST;
    try {
      await read(query, signal, draw);
    } catch (error) {
      if (error.status) problem = error.status === 401 ? REFUSED : error.message;
    }
    if (signal.aborted) return;
    setConnection(problem);
    await new Promise((resume) => setTimeout(resume, RETRY_SECONDS * 1000));
  }
}

async function read(query, signal, draw) {
  const silence = new AbortController();
  let timer;
  const expectMore = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), SILENCE_SECONDS * 1000);
  };
  expectMore();
  const either = AbortSignal.any([signal, silence.signal]);
  const response = await fetch(address("/_page/stream", query), { signal: either });
  if (!response.ok) throw await failure(response);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [unread, isFirst] = ["", true];
  for (
    let chunk = await reader.read();
    !chunk.done && !signal.aborted;
    chunk = await reader.read()
  ) {
    expectMore();
    const lines = chunk.value.split("\n");
    lines[0] = unread + lines[0];
    unread = lines.pop();
    for (const line of lines) {
      apply(JSON.parse(line), isFirst);
      isFirst = false;
      setConnection("");
      queueMicrotask(draw); // A fault in drawing is no fault of the connection.
    }
  }
}

// A piece that has not changed stays the same object, so that it is not drawn again.
function apply({ now, changed, gone }, isWhole) {
  clockOffset = now - Date.now() / 1000;
  for (const name of isWhole ? [...pieces.keys()] : gone)
    if (!(name in changed)) pieces.delete(name);
  for (const [name, piece] of Object.entries(changed)) {
    if (JSON.stringify(pieces.get(name)) !== JSON.stringify(piece)) pieces.set(name, piece);
  }
}

function setConnection(problem) {
  isConnected = !problem;
  document.body.classList.toggle("offline", !isConnected);
  say("connection", problem);
  if (isConnected && byId("notice").textContent === NOT_SENT) say("notice", "");
}

async function failure(response) {
  const body = await response.json().catch(() => null);
  const message = body?.data?.message ?? `The server answered with HTTP ${response.status}.`;
  return Object.assign(new Error(message), { status: response.status });
}
