/* Copies a file in small blocks. It knows nothing of the tracer. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: copy FROM TO\n");
        return 2;
    }
    int from = open(argv[1], O_RDONLY);
    int to = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0666);
    char block[32];
    ssize_t length = -1;
    while (from >= 0 && to >= 0 && (length = read(from, block, sizeof block)) > 0) {
        if (write(to, block, (size_t)length) != length) {
            break;
        }
    }
    if (length != 0) {
        perror("copy");
        return 1;
    }
    return 0;
}
