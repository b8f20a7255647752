/* Calls the toolkit as a host would. */
#include <stdio.h>

#include "toolbay.h"

static void request(void *state, toolbay_bytes name, toolbay_bytes json, toolbay_bytes bytes, toolbay_reply reply) {
    (void)state, (void)name, (void)json, (void)bytes;
    toolbay_send(reply, TOOLBAY_UNKNOWN, "");
}

static char answer[1024];

static void keep(void *data, uint32_t status, toolbay_bytes json, toolbay_bytes bytes) {
    (void)data, (void)status, (void)bytes;
    snprintf(answer, sizeof answer, "%.*s", (int)json.len, (const char *)json.ptr);
}

int main(void) {
    static const toolbay_host host = {NULL, request};
    toolbay_reply reply = {NULL, keep};
    toolbay_toolkit toolkit = create_tools(&host, toolbay_text("{\"config\":{}}"), reply);
    toolbay_call call = {1, toolbay_text("greet"), toolbay_text("{\"name\": \"world\"}"), toolbay_text("{}")};
    if (toolkit.vtable) toolkit.vtable->execute(toolkit.state, &call, reply);
    if (toolkit.vtable && toolkit.vtable->destroy) toolkit.vtable->destroy(toolkit.state);

    int passed = strstr(answer, "\"Hello, world!\"") != NULL;
    printf("%s: %s\n", passed ? "ok" : "FAILED", answer);
    return !passed;
}
