server:
  # Sampling is not offered, so no tool can need that capability.
  - input-required-result-basic-sampling
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # Roots are not offered: the host has its own root.
  - input-required-result-basic-list-roots
  # This wants sampling and roots beside a question.
  - input-required-result-multiple-input-requests
  # Only a tool can ask a question; a prompt cannot.
  - input-required-result-non-tool-request
  # This answers a question that was never asked, and so has no `requestState`. The tool asks it then.
  - input-required-result-ignore-extra-params
