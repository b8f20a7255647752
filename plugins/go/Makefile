# The folder that holds toolbay.h.
INCLUDE ?= ../../plugin-api/abi/include
export CGO_ENABLED := 1
export CGO_CFLAGS := -O2 -I$(INCLUDE)
export CC

ifeq ($(OS),Windows_NT)
END := dll
else ifeq ($(shell uname),Darwin)
END := dylib
else
END := so
endif

libgreeter.$(END): $(wildcard *.go *.c) go.mod
	go build -buildmode=c-shared -buildvcs=false -trimpath -ldflags=-s -o $@

.PHONY: test
test:
	go test
