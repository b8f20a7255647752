;; An Extism plugin that only echoes: its output is the block that holds its input.
(module
  (import "extism:host/env" "input_offset" (func $offset (result i64)))
  (import "extism:host/env" "input_length" (func $length (result i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (func (export "echo") (result i32)
    (call $output (call $offset) (call $length))
    (i32.const 0)))
