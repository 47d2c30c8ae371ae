// Images and text files that go with the next message: chosen, pasted or dropped.

import { button, byId, drawList, element, say } from "./dom.js";
import { keep, kept } from "./drafts.js";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_BYTES = 20 << 20; // In base 64, this still fits in one request.
let attached = [];

export function setUp() {
  byId("attach").onclick = () => byId("files").click();
  byId("files").onchange = ({ target }) => {
    add([...target.files]);
    target.value = "";
  };
  byId("draft").onpaste = (event) => add([...event.clipboardData.files]);
  addEventListener(
    "dragover",
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    add([...event.dataTransfer.files]);
  });
}

// The files are too large for the storage that outlasts a reload, so only their names are there.
export function tellOfLost() {
  const names = kept("attached") ?? [];
  keep("attached", []);
  if (names.length) say("notice", `The page was reloaded. Attach again: ${names.join(", ")}`);
}

// Attaches an earlier message's images. Returns the function that takes them off again.
export function offerAgain(urls) {
  const files = urls.map((url, index) => {
    const [, type, data] = url.match(/^data:(.*?);base64,(.*)$/s);
    const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
    return new File([bytes], `image ${index + 1}`, { type });
  });
  add(files);
  return () => show(attached.filter(({ file }) => !files.includes(file)));
}

export function take() {
  const taken = attached;
  show([]);
  return taken;
}

export const putBack = (files) => show([...files, ...attached]);

export const parts = (files) =>
  Promise.all(
    files.map(async ({ file, reading }) => ({
      type: "file",
      mime: IMAGE_TYPES.includes(file.type) ? file.type : "text/plain",
      filename: file.name,
      url: await reading,
    })),
  );

function add(files) {
  const refusals = [];
  const refuse = (each, why) => {
    show(attached.filter((other) => other !== each));
    refusals.push(`${each.file.name} was not attached: ${why}.`);
    say("notice", refusals.join("\n"));
  };
  if (files.length) say("notice", "");
  for (const file of files) {
    const bytes = attached.reduce((total, each) => total + each.file.size, file.size);
    const each = { file, reading: read(file, bytes) };
    show([...attached, each]);
    each.reading.catch((error) => refuse(each, error.message));
  }
}

async function read(file, bytesInAll) {
  if (bytesInAll > MAX_BYTES) throw new Error(`a message holds at most ${MAX_BYTES >> 20} MiB`);
  if (!IMAGE_TYPES.includes(file.type) && /[\0\ufffd]/.test(await file.text())) {
    throw new Error("it is not text, PNG, JPEG, GIF or WebP");
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("it cannot be read"));
    reader.readAsDataURL(file);
  });
}

function show(files) {
  attached = files;
  keep(
    "attached",
    files.map(({ file }) => file.name),
  );
  drawList(byId("attachments"), attached, chip);
}

function chip(each) {
  const { name, size, type } = each.file;
  const remove = button("✕", () => show(attached.filter((other) => other !== each)), "plain");
  remove.ariaLabel = `Remove ${name}`;
  const kilobytes = element("small", {}, `${Math.ceil(size / 1000).toLocaleString()} kB`);
  const item = element("li", {}, element("span", {}, name), kilobytes, remove);
  const showPicture = (src) => item.prepend(element("img", { src, alt: "" }));
  if (IMAGE_TYPES.includes(type)) each.reading.then(showPicture, () => {});
  return item;
}
