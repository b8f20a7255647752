// Carries calls between the host and the tools of tools.go.

package main

// #include <stdlib.h>
// #include "toolbay.h"
import "C"

import (
	"encoding/json"
	"fmt"
	"unsafe"
)

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations map[string]bool `json:"annotations,omitempty"`
	// The host has checked the arguments against the schema.
	run func(arguments []byte) (string, error)
}

// call runs a tool. A panic must not reach the host, so it becomes an error.
func call(name string, arguments []byte) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("The tool panicked: %v", cause)
		}
	}()
	for _, tool := range tools {
		if tool.Name == name {
			return tool.run(arguments)
		}
	}
	return "", fmt.Errorf("This toolkit has no tool %q.", name)
}

//export goDefinitions
func goDefinitions(reply C.toolbay_reply) {
	send(reply, map[string]any{"tools": tools}, nil)
}

//export goExecute
func goExecute(name, arguments C.toolbay_bytes, reply C.toolbay_reply) {
	text, err := call(string(read(name)), read(arguments))
	send(reply, map[string]any{"content": []any{map[string]string{"type": "text", "text": text}}}, err)
}

func read(bytes C.toolbay_bytes) []byte {
	return C.GoBytes(unsafe.Pointer(bytes.ptr), C.int(bytes.len))
}

func send(reply C.toolbay_reply, value any, err error) {
	var answer []byte
	status := C.uint32_t(C.TOOLBAY_OK)
	if err == nil {
		answer, err = json.Marshal(value)
	}
	if err != nil {
		status, answer = C.TOOLBAY_ERROR, []byte(err.Error())
	}
	text := C.CString(string(answer))
	defer C.free(unsafe.Pointer(text))
	C.toolbay_send(reply, status, text)
}

// A shared library needs one, and never runs it.
func main() {}
