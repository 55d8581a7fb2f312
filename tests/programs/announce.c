/* A library that says, as NAME, which program it was loaded into. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>

#ifndef NAME
#define NAME library
#endif
#define QUOTE(word) #word
#define TEXT(word) QUOTE(word)

__attribute__((constructor)) static void announce(void) {
    dprintf(1, "%s in %s\n", TEXT(NAME), program_invocation_short_name);
}
