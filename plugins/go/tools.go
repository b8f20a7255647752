// A Toolbay toolkit in Go.
package main

import "encoding/json"

var tools = []tool{{
	Name:        "greet",
	Description: "Greet someone.",
	InputSchema: json.RawMessage(`{
		"type": "object",
		"properties": {"name": {"type": "string", "description": "Who to greet."}},
		"required": ["name"],
		"additionalProperties": false
	}`),
	Annotations: map[string]bool{"readOnlyHint": true},
	run:         greet,
}}

func greet(arguments []byte) (string, error) {
	var given struct{ Name string }
	if err := json.Unmarshal(arguments, &given); err != nil {
		return "", err
	}
	return "Hello, " + given.Name + "!", nil
}
