/* An LD_PRELOAD tracer: records each read and write, and saves them to TRACE_FILE at exit. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_EVENTS = 4096 };

static struct {
    const char *call;
    ssize_t bytes;
} events[MOST_EVENTS];
static int count;

static ssize_t record(const char *call, ssize_t bytes) {
    if (count < MOST_EVENTS) {
        events[count].call = call;
        events[count++].bytes = bytes;
    }
    return bytes;
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    return record("read", real(fd, buffer, size));
}

ssize_t write(int fd, const void *buffer, size_t size) {
    ssize_t (*real)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    return record("write", real(fd, buffer, size));
}

__attribute__((destructor)) static void save(void) {
    const char *level = getenv("TRACE_LEVEL");
    const char *path = getenv("TRACE_FILE");
    if (!level || !path || strcmp(level, "off") == 0) {
        return;
    }
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return;
    }
    fputc('[', file);
    for (int i = 0; i < count; i++) {
        fprintf(file, "%s\n  {\"call\": \"%s\", \"bytes\": %zd}", i ? "," : "", events[i].call,
                events[i].bytes);
    }
    fputs("\n]\n", file);
    if (fclose(file) == 0) {
        fprintf(stderr, "tracer: wrote %d events\n", count);
    }
}
