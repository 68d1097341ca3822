/* libuv 1.44.2 on Linux, as its manual describes it. The fields that programs read are the real ones. */
#define _GNU_SOURCE
#include <errno.h>
#include <quod/model.h>
#include <uv.h>

#include "libc.h"

/* A phase first moves its tasks to a second queue, so that what a callback adds waits for the next turn. */
enum {
    HANDLES = QUOD_QUEUE(0), /* from a handle's init until its close callback */
    WALKED = QUOD_QUEUE(1),
    TIMERS = QUOD_QUEUE(2),
    TIMERS_NOW = QUOD_QUEUE(3),
    DEFERRED = QUOD_QUEUE(4), /* in a real run, streams with something to report */
    DEFERRED_NOW = QUOD_QUEUE(5),
    IDLE = QUOD_QUEUE(6),
    PREPARE = QUOD_QUEUE(7),
    CHECK = QUOD_QUEUE(8),
    ASYNCS = QUOD_QUEUE(9),
    WATCHERS_NOW = QUOD_QUEUE(10), /* of any of those four */
    POLLED = QUOD_QUEUE(11),
    POLLED_NOW = QUOD_QUEUE(12),
    OUTPUT = QUOD_QUEUE(13), /* in a proof, streams with requests */
    SIGNALS = QUOD_QUEUE(14),
    SIGNALS_NOW = QUOD_QUEUE(15),
    CLOSING = QUOD_QUEUE(16),
    CLOSING_NOW = QUOD_QUEUE(17),
    WRITES = QUOD_QUEUE(18),
    WRITTEN = QUOD_QUEUE(19),  /* in a real run, writes that wait only for their callbacks */
    REQUESTS = QUOD_QUEUE(20), /* connects and shutdowns */
    DONE = QUOD_QUEUE(21),
    DONE_NOW = QUOD_QUEUE(22),
    SENT = QUOD_QUEUE(23),
    SENT_NOW = QUOD_QUEUE(24),
    FILLED = QUOD_QUEUE(25), /* in a real run, the stream that is about to be read again */
};

enum { UNFINISHED = QUOD_KEEPS | QUOD_COUNTED };

/* It lies in a handle's reserved bytes. */
typedef struct {
    char is_active, is_unreferenced, is_closing, is_one_shot;
    char is_open, is_readable, is_writable, is_reading, is_listening, has_connection, is_cancelling;
    /* In a proof: a write's callback has asked for the shutdown, which need not wait for the callbacks of later writes. */
    char overtakes;
    /* In a proof: the close of a signal handle has waited for a turn. */
    char has_waited;
    /* In a proof: the library may have forgotten the shutdown. */
    char is_stalled;
    /* In a real run: what the socket has already answered. */
    char has_ended, is_broken, is_taken;
    /* In a real run: the program started with its descriptor, so others may write there too. */
    char is_inherited;
    /* In a real run: the facts of libc.h about its socket. */
    short facts;
} state_t;

#define STATE(handle) ((state_t *)&((uv_handle_t *)(handle))->u)

static void close_stream(uv_stream_t *stream);
static int finish_requests(uv_stream_t *stream);
static void poll_stream(uv_stream_t *stream);
static void report(uv_stream_t *stream);
static void finish_work(uv_work_t *work);
static void deliver(uv_async_t *async);

#include "libuv/loop.c"
#include "libuv/stream.c"
#include "libuv/threads.c"
