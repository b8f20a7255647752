import assert from "node:assert";
import test from "node:test";

import { greet } from "../src/tools.js";

test("a greeting names the person", () => assert.equal(greet("Hello", "Ada"), "Hello, Ada!"));
