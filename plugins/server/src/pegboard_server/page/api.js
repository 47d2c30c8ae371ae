// Talking to the server.

export const folder = new URLSearchParams(location.search).get("directory") ?? "";

// From the origin, because the page's own address may hold the password, which fetch refuses.
function address(path) {
  const url = new URL(path, location.origin);
  if (folder) url.searchParams.set("directory", folder);
  return url;
}

export async function request(method, path, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const response = await fetch(address(path), { method, headers, body: JSON.stringify(body) });
  const data = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(data.data.message);
  return { data, lastEvent: response.headers.get("Last-Event-ID") };
}

export const get = async (path) => (await request("GET", path)).data;
export const post = async (path, body) => (await request("POST", path, body)).data;

// The browser reconnects by itself, and says which event it saw last.
export function listen(onEvent, onLost) {
  const source = new EventSource(address("/event"));
  source.onmessage = (message) => onEvent(JSON.parse(message.data));
  source.onerror = onLost;
}
