package main

import "testing"

func TestItGreetsByName(t *testing.T) {
	if text, err := call("greet", []byte(`{"name": "world"}`)); text != "Hello, world!" || err != nil {
		t.Fatal(text, err)
	}
}
