server:
  # Sampling is not offered: a plugin cannot use the client's model.
  - tools-call-sampling
  # Stream resumption is not offered: a tool cannot close its stream mid-call.
  - server-sse-polling
