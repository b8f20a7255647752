import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

import { greet } from "./tools.js";

const settings: { greeting: string } = JSON.parse(process.env.TOOLBAY_SETTINGS ?? '{"greeting": "Hello"}');
const server = new McpServer({ name: "greeter", version: "0.1.0" });

server.registerTool(
  "greet",
  {
    description: "Greet someone.",
    inputSchema: { name: z.string().describe("Whom to greet.") },
    annotations: { readOnlyHint: true },
  },
  ({ name }) => ({ content: [{ type: "text", text: greet(settings.greeting, name) }] }),
);

await server.connect(new StdioServerTransport());
