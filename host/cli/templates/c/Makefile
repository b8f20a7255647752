CFLAGS ?= -O2 -g -std=c11 -Wall -Wextra -Werror

ifeq ($(OS),Windows_NT)
END := dll
else ifeq ($(shell uname),Darwin)
END := dylib
else
END := so
endif

libgreeter.$(END): toolkit.c toolbay.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o $@ toolkit.c $(LDLIBS)

.PHONY: test
test:
	$(CC) $(CFLAGS) -o run-test test.c toolkit.c $(LDLIBS)
	./run-test

.PHONY: examples
examples:
	mkdir -p examples
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o examples/libexamples.$(END) examples.c
