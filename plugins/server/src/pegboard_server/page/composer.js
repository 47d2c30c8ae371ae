// Writing a message: its text, its images, and the model and agent that it is for.

import { get } from "./api.js";
import { button, byId, element } from "./dom.js";

let images = [];

export async function setUp(send, report) {
  const draft = byId("draft");
  draft.onkeydown = (event) => {
    // On a phone, Enter is the only way to start a line.
    const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (sends && matchMedia("(pointer: fine)").matches) {
      event.preventDefault();
      byId("composer").requestSubmit();
    }
  };
  // A phone drops a page that is out of sight, and loads it again.
  draft.value ||= sessionStorage.getItem("draft") ?? "";
  draft.oninput = keep;
  draft.onpaste = (event) => attach(event.clipboardData.files);
  byId("attach").onclick = () => byId("files").click();
  byId("files").onchange = (event) => attach(event.target.files);
  byId("composer").onsubmit = async (event) => {
    event.preventDefault();
    const sent = { text: draft.value, images };
    if (!sent.text.trim() && !images.length) return;
    fill("", []);
    try {
      await send(sent.text, prompt(sent));
    } catch (error) {
      fill(sent.text + draft.value, sent.images); // Nothing that was typed is lost.
      report(error);
    }
  };
  const [agents, models] = await Promise.all([get("/agent"), get("/model")]);
  agents.forEach(({ name, description }) => offer("agent", name, description));
  models.forEach((name) => offer("model", name));
}

export function choose(id, name) {
  offer(id, name);
  if (name) byId(id).value = name;
}

export function fill(text, attached = []) {
  byId("draft").value = text;
  keep();
  images = attached;
  const remove = (image) => fill(byId("draft").value, images.filter((other) => other !== image));
  const chip = (image) => element("li", {}, button(`${image.filename} ✕`, () => remove(image)));
  byId("attachments").replaceChildren(...images.map(chip));
}

function keep() {
  try {
    sessionStorage.setItem("draft", byId("draft").value);
  } catch {} // Full storage must not hold up the message.
}

function offer(id, name, title = "") {
  if (name && ![...byId(id).options].some((option) => option.value === name)) {
    byId(id).append(element("option", { value: name, title }, name));
  }
}

function attach(files) {
  for (const file of [...files].filter(({ type }) => type.startsWith("image/"))) {
    const reader = new FileReader();
    reader.onload = () => {
      const image = { type: "file", mime: file.type, filename: file.name, url: reader.result };
      fill(byId("draft").value, [...images, image]);
    };
    reader.readAsDataURL(file);
  }
  byId("files").value = "";
}

function prompt({ text, images }) {
  const [providerID, ...rest] = byId("model").value.split("/");
  return {
    parts: [{ type: "text", text }, ...images],
    agent: byId("agent").value || undefined,
    model: providerID ? { providerID, modelID: rest.join("/") } : undefined,
  };
}
