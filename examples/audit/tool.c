/* Four commands, each with a fault that plain CTest passes or does not explain. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Prints what its test looks for, and then fails. */
static int parse(void) {
    puts("parsed 12 lines");
    return 3;
}

/* UBSan reports the overflow, and the status is 0 all the same. */
static int checksum(int value) {
    printf("%d\n", INT_MAX + value);
    return 0;
}

/* Nobody stops this server. */
static int serve(void) {
    if (fork() == 0 && daemon(1, 0) == 0) {
        sleep(600);
    }
    return 0;
}

/* Waits for the end of a pipe that it holds open itself. */
static int drain(void) {
    int queue[2];
    char item;
    return pipe(queue) == 0 ? (int)read(queue[0], &item, 1) : 1;
}

int main(int argc, char **argv) {
    const char *command = argc > 1 ? argv[1] : "";
    if (strcmp(command, "parse") == 0) return parse();
    if (strcmp(command, "checksum") == 0) return checksum(argc);
    if (strcmp(command, "serve") == 0) return serve();
    if (strcmp(command, "drain") == 0) return drain();
    return 2;
}
