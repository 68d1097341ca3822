/* Counts down from three, and should then exit. SIGINT stops it early. */
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>

static struct event *tick, *interrupt;
static int left = 3;

static void on_tick(evutil_socket_t socket, short what, void *unused) {
    printf("%d\n", left);
    if (--left > 0) return;
    event_del(tick);
}

static void on_interrupt(evutil_socket_t number, short what, void *base) { event_base_loopbreak(base); }

int main(void) {
    const struct timeval period = {0, 20000};
    struct event_base *base = event_base_new();
    tick = event_new(base, -1, EV_PERSIST, on_tick, NULL);
    interrupt = evsignal_new(base, SIGINT, on_interrupt, base);
    event_add(tick, &period);
    event_add(interrupt, NULL);
    event_base_dispatch(base);
    event_free(tick);
    event_free(interrupt);
    event_base_free(base);
    return 0;
}
