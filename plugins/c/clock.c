/* A whole plugin in plain C: it tells the time. */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <time.h>

#include "toolbay.h"

TOOLBAY_MANIFEST("{\"abi\":1,\"name\":\"clock\",\"version\":\"0.1.0\",\"description\":\"Tells the time.\","
                 "\"permissions\":{\"env\":[\"TZ\"]}}");

static void definitions(void *state, toolbay_reply reply) {
    (void)state;
    toolbay_send(reply, TOOLBAY_OK,
                 "{\"tools\":[{"
                 "\"name\":\"current_time\","
                 "\"description\":\"Tell the local weekday, date and time.\","
                 "\"inputSchema\":{\"type\":\"object\",\"properties\":{},\"additionalProperties\":false},"
                 "\"annotations\":{\"readOnlyHint\":true},"
                 "\"inline\":true}]}");
}

static void execute(void *state, const toolbay_call *call, toolbay_reply reply) {
    (void)state;
    if (!toolbay_equals(call->tool, "current_time")) {
        toolbay_send(reply, TOOLBAY_ERROR, "This toolkit has no such tool.");
        return;
    }
    char text[96], result[160];
    struct tm local;
    time_t now = time(NULL);
    if (!localtime_r(&now, &local) || !strftime(text, sizeof text, "%A %Y-%m-%d %H:%M:%S %z", &local)) {
        toolbay_send(reply, TOOLBAY_ERROR, "The clock cannot be read.");
        return;
    }
    snprintf(result, sizeof result, "{\"content\":[{\"type\":\"text\",\"text\":\"%s\"}]}", text);
    toolbay_send(reply, TOOLBAY_OK, result);
}

static const toolbay_vtable vtable = {.definitions = definitions, .execute = execute};

toolbay_toolkit create_tools(const toolbay_host *host, toolbay_bytes setup, toolbay_reply failure) {
    (void)host, (void)setup, (void)failure;
    return (toolbay_toolkit){.state = NULL, .vtable = &vtable};
}
