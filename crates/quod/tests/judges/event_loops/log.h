#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int ends[2] = {5, 6};
static char bytes[1 << 20];

#ifdef LOG
#define PEER(action)
/* A pointer, since a proof joins the values of a number that has many. */
static const long expected[] = {LOG}, *next = expected;
static void see(long number) {
    if (number != *next++) exit(0);
    assert(next != expected + sizeof expected / sizeof *expected);
}
#else
#define PEER(action) action
static void see(long number) {
    static int count;
    printf("%ld,", number);
    if (++count == 40) exit(0);
}
#endif

static void call(int which);

/* Each callback logs itself, and makes the next calls of the script. */
static void step(long callback) {
    static int at;
    see(callback);
    switch (at++) {
        SCRIPT
    default: exit(0);
    }
}

static void connect_peer(void) {
    PEER(signal(SIGPIPE, SIG_IGN));
    PEER(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
}

static void call_peer(int which) {
    PEER(if (which == 0) write(ends[1], "x", 1));
    PEER(if (which == 1) while (read(ends[1], bytes, sizeof bytes) > 0));
    PEER(if (which == 2) shutdown(ends[1], SHUT_WR));
    PEER(if (which == 3) (close(ends[1]), ends[1] = -1));
}
