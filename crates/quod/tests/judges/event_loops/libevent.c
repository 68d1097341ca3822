#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

static struct event_base *base;
static struct event *single, *periodic, *writable;
static struct bufferevent *stream;

static void on_event(evutil_socket_t socket, short what, void *number) { step((long)number + what); }
static void on_last(evutil_socket_t socket, short what, void *unused) { see(999), exit(0); }
static void on_read(struct bufferevent *stream, void *unused) { step(500); }
static void on_written(struct bufferevent *stream, void *unused) { step(501); }
static void on_change(struct bufferevent *stream, short what, void *unused) { step(600 + what); }

static void call(int which) {
    static const struct timeval soon = {0, 1000}, later = {0, 9000};
    if (which >= 14 && which < 25 && !stream) return;
    switch (which) {
    case 0: return see(event_add(single, &soon));
    case 1: return see(event_add(single, &later));
    case 2: return see(event_del(single));
    case 3: return event_active(single, EV_WRITE, 1);
    case 4: return see(event_add(periodic, &soon));
    case 5: return see(event_del(periodic));
    case 6: return event_active(periodic, EV_READ, 1);
    case 7: return see(event_add(writable, &later));
    case 8: return see(event_del(writable));
    case 9: return see(event_pending(single, EV_TIMEOUT | EV_WRITE, NULL) + 8 * event_pending(periodic, EV_TIMEOUT, NULL));
    case 10: return see(event_base_once(base, -1, EV_TIMEOUT, on_event, (void *)400, NULL));
    case 11: return see(event_base_loopexit(base, NULL));
    case 12: return see(event_base_loopbreak(base));
    case 13: return see(event_pending(writable, EV_TIMEOUT | EV_WRITE, NULL));
    case 14: case 15: return see(bufferevent_enable(stream, EV_READ));
    case 16: return see(bufferevent_enable(stream, EV_WRITE));
    case 17: return see(bufferevent_disable(stream, EV_READ | EV_WRITE));
    case 18: return see(bufferevent_write(stream, bytes, 1));
    case 19: return see(bufferevent_write(stream, bytes, sizeof bytes));
    case 20: return see(bufferevent_set_timeouts(stream, &soon, &later));
    case 21: return see(bufferevent_get_enabled(stream) + (evbuffer_get_length(bufferevent_get_output(stream)) > 0));
    case 22: return see(bufferevent_read(stream, bytes, 1));
    case 23: return bufferevent_setwatermark(stream, EV_READ, 0, 1);
    case 24: bufferevent_free(stream), stream = NULL; return;
    default: call_peer(which % 4);
    }
}

int main(void) {
    const struct timeval patience = {0, 40000};
    connect_peer();
    base = event_base_new();
    single = evtimer_new(base, on_event, (void *)100);
    periodic = event_new(base, -1, EV_PERSIST, on_event, (void *)200);
    writable = event_new(base, ends[0], EV_WRITE, on_event, (void *)300);
    stream = bufferevent_socket_new(base, ends[0], 0);
    bufferevent_setcb(stream, on_read, on_written, on_change, NULL);
    event_base_once(base, -1, EV_TIMEOUT, on_last, NULL, &patience);
    step(0);
    step(900 + event_base_loop(base, EVLOOP_ONCE));
    step(910 + event_base_dispatch(base));
    see(920 + event_base_loop(base, EVLOOP_NONBLOCK));
    exit(0);
}
