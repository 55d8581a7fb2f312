// Ends in the way that its first argument names.

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *write_to_nowhere(void *unused) {
  *(volatile int *)0 = 1;
  return unused;
}

static int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

static void exit_quietly(int signal) { _exit(signal - SIGSEGV); }

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void handle(void (*handler)(int)) {
  static char memory[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_NODEFER}, NULL);
}

static void hold(size_t megabytes) {
  mmap(NULL, (size_t)1 << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  memset(malloc(megabytes << 20), 1, megabytes << 20);
}

static void *hold_70_and_stay(void *unused) {
  hold(70), pause();
  return unused;
}

int main(int argc, char **argv) {
  const char *way = argv[1];
  pthread_t thread;
  if (!strcmp(way, "buffered")) puts("last words");
  if (!strcmp(way, "handled")) handle(exit_quietly);
  if (!strcmp(way, "raised-again")) handle(raise_again);
  if (!strcmp(way, "abort")) abort();
  if (!strcmp(way, "overflow")) return recurse(0);
  if (!strcmp(way, "nothing")) return 0;
  if (!strcmp(way, "ready")) return puts("ready"), pause();
  if (!strcmp(way, "hold")) return hold(atoi(argv[2])), argc > 3 ? sleep(atoi(argv[3])) : 0;
  if (!strcmp(way, "hold-in-thread")) pthread_create(&thread, NULL, hold_70_and_stay, NULL), pthread_exit(NULL);
  if (!strcmp(way, "thread")) pthread_create(&thread, NULL, write_to_nowhere, NULL), pause();
  write_to_nowhere(NULL);
}
