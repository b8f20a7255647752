server:
  # Resources are not offered: a host has only tools.
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe
  # Prompts are not offered, and so neither is completion of their arguments.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - completion-complete
  # Sampling is not offered: a plugin cannot use the client's model.
  - tools-call-sampling
  # A plugin cannot ask questions. Only the host does, for confirmation and the user's fields.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # Stream resumption is not offered: a tool cannot close its stream mid-call.
  - server-sse-polling
