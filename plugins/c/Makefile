# Builds libtoolbay_clock.so in OUT.
INCLUDE ?= ../../plugin-api/abi/include
OUT ?= .
CFLAGS ?= -O2 -std=c11 -Wall -Wextra -Werror

$(OUT)/libtoolbay_clock.so: clock.c $(INCLUDE)/toolbay.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -I$(INCLUDE) -o $@ clock.c
