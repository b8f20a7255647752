"""The exported definitions and the result messages, against the providers' own SDK types."""

import copy
import json

import jsonschema
from anthropic.types import MessageParam, ToolParam
from google.genai import types as gemini
from harness import HERE, root, toolbay_json
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam
from openai.types.responses import FunctionToolParam
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter

ASKING = ["elicitation", "multi_round", "request_state", "tampered_state"]


def settled(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    return [settled(item) for item in value] if isinstance(value, list) or hasattr(value, "__next__") else value


def conforms(kind, values):
    adapter = TypeAdapter(kind)
    assert values
    for value in values:
        # A key that the type does not know is dropped, and so shows as a difference.
        assert settled(adapter.validate_python(value, strict=False)) == value, value
    return values


def messages(dialect):
    """What the library makes of results, as the Rust tests pin it."""
    snapshot = HERE / f"../e2e/calling/snapshots/e2e__calling__dialects__{dialect}-messages.snap"
    return json.loads(snapshot.read_text().split("---\n", 2)[2])


def exported(dialect):
    return toolbay_json("list", "--format", dialect)


with root("math", "shell", "api", "journal", "search", "fixture_kit", "fixture_conformance") as folder:
    (folder / ".toolbay/config.toml").write_text('[toolkits.api]\nconfig.base_url = "http://127.0.0.1:1"\n')
    count = len(exported("mcp"))
    schemas = [tool["input_schema"] for tool in conforms(ToolParam, exported("anthropic"))]
    schemas += [tool["parameters"] for tool in conforms(FunctionToolParam, exported("openai-responses"))]
    for dialect in ["openai", "openai-strict"]:
        functions = [tool["function"] for tool in conforms(ChatCompletionFunctionToolParam, exported(dialect))]
        schemas += [function["parameters"] for function in functions]
    strict = [function["parameters"] for function in functions if function["strict"]]
    # Strict mode cannot express these: each takes keys that it does not list, or any value.
    loose = {function["name"] for function in functions if not function["strict"]}
    asking = {f"test_input_required_result_{name}" for name in ASKING}
    assert loose == {"json_schema_2020_12_tool", "loose", "post_data", *asking}, loose
    for schema in strict:
        converted = copy.deepcopy(schema)
        assert _ensure_strict_json_schema(converted, path=(), root=converted) == schema, schema
    (tool,) = exported("gemini")
    schemas += [each.parameters_json_schema for each in gemini.Tool.model_validate(tool).function_declarations]

assert len(schemas) == 5 * count
for schema in schemas:
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and not {"oneOf", "anyOf", "allOf"} & schema.keys(), schema

conforms(MessageParam, messages("anthropic"))
conforms(ChatCompletionToolMessageParam, messages("openai"))
conforms(FunctionCallOutput, messages("openai-responses"))
assert len(gemini.Content.model_validate(messages("gemini")[0]).parts) == 3
print(f"{count} tools in 5 dialects")
