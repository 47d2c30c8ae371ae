// Drives a session with OpenCode's SDK, and prints all that the server sent, by the SDK's type names.
import { createOpencodeClient } from "@opencode-ai/sdk/v2/client";

const [baseUrl, password, directory] = process.argv.slice(2);
const headers = { Authorization: `Basic ${btoa(`opencode:${password}`)}` };
const client = createOpencodeClient({ baseUrl, directory, headers, throwOnError: true });
const seen = [];
const keep = async (type, call) => seen.at(seen.push([type, (await call).data]) - 1)[1];

const { stream } = await client.event.subscribe();
seen.push(["Event", (await stream.next()).value]);
const following = (async () => {
  for await (const event of stream) {
    seen.push(["Event", event]);
    if (event.type === "session.deleted") return;
    if (event.type === "permission.asked") {
      await keep("PermissionListResponse", client.permission.list());
      await keep("SessionStatusResponse", client.session.status());
      await client.permission.reply({ requestID: event.properties.id, reply: "once" });
    }
  }
})();

await keep("GlobalHealthResponse", client.global.health());
const { id: sessionID } = await keep("Session", client.session.create({ metadata: { by: "sdk" } }));
const parts = [{ type: "text", text: "Write a file." }];
await keep("SessionPromptResponse", client.session.prompt({ sessionID, parts }));
const [asked] = await keep("SessionMessagesResponses[200]", client.session.messages({ sessionID }));
await keep("SessionDiffResponse", client.session.diff({ sessionID }));
await keep("Session", client.session.update({ sessionID, title: "Renamed" }));
await keep("Session", client.session.fork({ sessionID }));
await keep("Session", client.session.revert({ sessionID, messageID: asked.info.id }));
await keep("Session", client.session.unrevert({ sessionID }));
await keep("SessionPromptResponse", client.session.prompt({ sessionID, parts })); // which fails
await keep("SessionListResponse", client.session.list());
await keep("SessionAbortResponse", client.session.abort({ sessionID }));
await keep("SessionDeleteResponse", client.session.delete({ sessionID }));
await following;
process.stdout.write(JSON.stringify(seen), () => process.exit(0));
