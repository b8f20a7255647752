import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const client = new Client({ name: "app", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command: "toolbay", args: ["--root", ".", "serve"] }));
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
console.log((await client.callTool({ name: "add", arguments: { a: 2, b: 40 } })).content[0].text);
await client.close();
