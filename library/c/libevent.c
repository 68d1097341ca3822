/* libevent 2.1.12 on Linux, as its headers describe it. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_struct.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <quod/model.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libc.h"

/* A turn first moves its tasks to a second queue, so that what a callback adds waits for the next turn. */
enum {
    POLLED = QUOD_QUEUE(0),
    POLLED_NOW = QUOD_QUEUE(1),
    SIGNALS = QUOD_QUEUE(2),
    SIGNALS_NOW = QUOD_QUEUE(3),
    TIMERS = QUOD_QUEUE(4),
    TIMERS_NOW = QUOD_QUEUE(5),
    CONNECTS = QUOD_QUEUE(6),
    ACCEPTS = QUOD_QUEUE(7), /* the listener whose callback runs */
    FIRST_ACTIVE = QUOD_QUEUE(8), /* a queue for each priority */
    MOST_PRIORITIES = 16,
    REPEATS = QUOD_QUEUE(24), /* a signal may have come again before its callback */
};

enum {
    INSERTED = POLLED | POLLED_NOW | SIGNALS | SIGNALS_NOW,
    TIMED = TIMERS | TIMERS_NOW,
    ACTIVE = FIRST_ACTIVE * ((1 << MOST_PRIORITIES) - 1),
    /* In a proof, what is here may in truth be active already. */
    MAY_BE_ACTIVE = POLLED_NOW | TIMERS_NOW | SIGNALS,
    PENDING = INSERTED | TIMED | ACTIVE,
    MOST_BYTES = (1 << 30) - 2,
};

static void changed(struct evbuffer *buffer, int has_grown);

#include "libevent/event.c"
#include "libevent/buffer.c"
#include "libevent/bufferevent.c"
