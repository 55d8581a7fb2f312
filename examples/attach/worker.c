/* Says that it is ready, and then waits to be interrupted. */
#include <signal.h>
#include <stdio.h>

int answer;

int main(void) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    answer = 6 * 7;
    puts("ready");
    fflush(stdout);

    int received;
    sigwait(&interrupt, &received);
    puts("interrupted");
    return 0;
}
