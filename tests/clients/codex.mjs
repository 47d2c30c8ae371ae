// A program written for Codex, run on Pegboard. It prints what its two turns gave.
import { Codex } from "@openai/codex-sdk";

const [codexPathOverride, baseUrl, workingDirectory] = process.argv.slice(2);
const thread = new Codex({ codexPathOverride, baseUrl, apiKey: "the-sdks-key" }).startThread({
  model: "a-model",
  workingDirectory,
  sandboxMode: "workspace-write",
  skipGitRepoCheck: true,
  modelReasoningEffort: "high",
  approvalPolicy: "on-failure",
  networkAccessEnabled: false,
  webSearchMode: "disabled",
});
const first = await thread.run("Make a file.");
const outputSchema = { type: "object", properties: { files: { type: "integer" } }, required: ["files"] };
const second = await thread.run("Count the files.", { outputSchema });
console.log(JSON.stringify([first, second]));
