/* The manifest and the tables, which cgo cannot write. */
#include "_cgo_export.h"

/* Each loaded Go library keeps its threads for ever, so it asks for a worker process. */
TOOLBAY_MANIFEST("{\"abi\":1,\"name\":\"greeter\",\"version\":\"0.1.0\",\"description\":\"Greets people.\","
                 "\"worker\":true}");

static void definitions(void *state, toolbay_reply reply) {
    (void)state;
    goDefinitions(reply);
}

static void execute(void *state, const toolbay_call *call, toolbay_reply reply) {
    (void)state;
    goExecute(call->tool, call->arguments, reply);
}

static const toolbay_vtable vtable = {.definitions = definitions, .execute = execute};

toolbay_toolkit create_tools(const toolbay_host *host, toolbay_bytes setup, toolbay_reply failure) {
    (void)host, (void)setup, (void)failure;
    return (toolbay_toolkit){.state = NULL, .vtable = &vtable};
}
