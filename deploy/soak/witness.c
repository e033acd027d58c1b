/* Preloaded into each game server of the soak. It gives every spool file a second name, in
 * $SOAK_EVIDENCE, before a byte is written to it, so the file outlives whatever the server does.
 * With $SOAK_HEAP, it also notes the process's live heap bytes ten times a second, in that folder. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LEAK_BYTES = 65536 };

static void *note_heap(void *folder) {
    char name[4096];
    snprintf(name, sizeof name, "%s/heap-%d", (char *)folder, getpid());
    int file = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    for (;;) {
        struct mallinfo2 heap = mallinfo2();
        dprintf(file, "%zu\n", heap.uordblks + heap.hblkhd);
        usleep(100000);
    }
    return NULL;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (getenv("SOAK_HEAP")) {
        pthread_create(&thread, NULL, note_heap, getenv("SOAK_HEAP"));
    }
}

static void keep(const char *path) {
    struct timespec now;
    char name[4096];
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(name, sizeof name, "%s/%ld.%09ld-%d", getenv("SOAK_EVIDENCE"), (long)now.tv_sec,
             now.tv_nsec, getpid());
    if (link(path, name) != 0) {
        perror("cannot keep a spool file");
        abort();
    }
    if (getenv("SOAK_LEAK")) {
        char *volatile leaked = malloc(LEAK_BYTES);
        memset(leaked, 1, LEAK_BYTES);
    }
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    va_end(rest);

    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    int file = real(path, flags, mode);
    const char *suffix = strrchr(path, '.');
    if (file >= 0 && (flags & O_CREAT) && suffix && strcmp(suffix, ".spool") == 0) {
        keep(path);
    }
    return file;
}
