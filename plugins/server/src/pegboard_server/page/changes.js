// Changed files: a list, in which each opens to its diff.

import { diff, tally } from "./diff.js";
import { element } from "./dom.js";
import { folding } from "./folding.js";
import { showPanel } from "./panel.js";
import { look } from "./server.js";
import { count, visible } from "./words.js";

const KINDS = { add: "new", delete: "deleted", update: "changed" };
const OPEN_UP_TO = 3;
const FILTER_FROM = 12;

export async function showChanges() {
  const { files, whole } = await look("changes");
  const caveat =
    !whole &&
    element("p.quiet", {}, "These are the edits in the log. What commands changed is not known.");
  const contents = files.length
    ? fileList(files, KINDS)
    : [element("p", {}, "No file has changed.")];
  showPanel(files.length ? `Changes to ${count(files.length, "file")}` : "Changes", [
    caveat,
    ...contents,
  ]);
}

// `verbs` says what each kind of change means here. `lead` makes what stands before a file's name.
export function fileList(files, verbs, lead = () => null) {
  const rows = files.map((file) => {
    const summary = [
      element("span.verb", {}, verbs[file.kind]),
      " ",
      element("code", {}, visible(file.label)),
      tally([file]),
    ];
    return element(
      "li",
      {},
      lead(file),
      folding(null, summary, () => [diff(file.diff)], files.length <= OPEN_UP_TO),
    );
  });
  const filter = element("input", {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
  });
  filter.oninput = () => {
    for (const [index, row] of rows.entries()) {
      row.hidden = !files[index].label.toLowerCase().includes(filter.value.toLowerCase());
    }
  };
  return [files.length >= FILTER_FROM && filter, element("ul.files", {}, rows)];
}
