/* Bufferevents on sockets, over two events and two buffers. */

typedef struct {
    struct bufferevent shown;
    struct evbuffer input, output;
    /* The event that makes deferred callbacks, and those that it has yet to make. */
    struct event deferred;
    char owes_read, owes_write;
    short owed_events;
    char defers, is_connecting, is_suspended, is_busy, is_freed, closes;
    /* In a real run: what the socket has already answered. */
    char has_ended, is_broken, is_accepted;
} socket_t;

static socket_t *inner(struct bufferevent *shown) {
    if (((socket_t *)shown)->is_freed) quod_fail("a bufferevent is used after bufferevent_free");
    return (socket_t *)shown;
}

static struct evbuffer *usable(const struct evbuffer *buffer) {
    if (buffer->owner) inner(buffer->owner);
    return (struct evbuffer *)buffer;
}

static int watch(struct event *event, const struct timeval *timeout) { return event_add(event, evutil_timerisset(timeout) ? timeout : NULL); }

int bufferevent_enable(struct bufferevent *shown, short what) {
    socket_t *socket = inner(shown);
    shown->enabled |= what;
    if (what & EV_READ && !socket->is_suspended && watch(&shown->ev_read, &shown->timeout_read)) return -1;
    return what & EV_WRITE ? watch(&shown->ev_write, &shown->timeout_write) : 0;
}

int bufferevent_disable(struct bufferevent *shown, short what) {
    socket_t *socket = inner(shown);
    shown->enabled &= ~what;
    if (what & EV_READ) event_del(&shown->ev_read);
    if (what & EV_WRITE && !socket->is_connecting) event_del(&shown->ev_write);
    return 0;
}

static int is_full(struct bufferevent *shown) { return shown->wm_read.high && evbuffer_get_length(shown->input) >= shown->wm_read.high; }

/* Reading stops at the high watermark, and output starts the writing. */
static void changed(struct evbuffer *buffer, int has_grown) {
    struct bufferevent *shown = buffer->owner;
    socket_t *socket = (socket_t *)shown;
    may_move(buffer);
    if (shown && buffer == shown->input) {
        int stops = is_full(shown);
        if (stops && !socket->is_suspended) event_del(&shown->ev_read);
        if (!stops && shown->enabled & EV_READ && (socket->is_suspended || shown->wm_read.high)) watch(&shown->ev_read, &shown->timeout_read);
        socket->is_suspended = stops;
    } else if (shown && has_grown && shown->enabled & EV_WRITE && !quod_is_posted(INSERTED, &shown->ev_write)) {
        watch(&shown->ev_write, &shown->timeout_write);
    }
}

/* Callbacks. */

/* A turn with many of these puts some off. In a proof that is a timer which keeps no order. */
static void defer(socket_t *socket) {
    if (quod_proving() && !quod_is_posted(ACTIVE, &socket->deferred) && quod_choose(2)) set_timer(&socket->deferred, quod_vague(), 0);
    else event_active(&socket->deferred, EV_TIMEOUT, 1);
}

static void call_data(socket_t *socket, short what, int defers) {
    struct bufferevent *shown = &socket->shown;
    bufferevent_data_cb callback = what == EV_READ ? shown->readcb : shown->writecb;
    if (!callback) return;
    quod_cause(what == EV_READ ? "data arrives" : "the output has drained");
    if (!defers) {
        callback(shown, shown->cbarg);
        /* Input that is left at the high watermark gets another callback. */
        if (what != EV_READ || !shown->readcb || !(shown->enabled & EV_READ) || !is_full(shown)) return;
        if (shown->input->length < shown->wm_read.low) return;
    }
    *(what == EV_READ ? &socket->owes_read : &socket->owes_write) = 1;
    defer(socket);
}

static void call_event(socket_t *socket, short what, int defers) {
    if (!socket->shown.errorcb) return;
    quod_cause(what & BEV_EVENT_CONNECTED ? "a connection is made" : what & BEV_EVENT_EOF ? "the input ends"
               : what & BEV_EVENT_TIMEOUT ? "a timeout" : what & BEV_EVENT_READING ? "a read fails"
               : what & BEV_EVENT_WRITING ? "a write fails" : "a connect fails");
    if (!defers) return socket->shown.errorcb(&socket->shown, what, socket->shown.cbarg);
    socket->owed_events |= what;
    defer(socket);
}

static void stop(socket_t *socket, short direction, short why) {
    bufferevent_disable(&socket->shown, direction);
    call_event(socket, why | (direction == EV_READ ? BEV_EVENT_READING : BEV_EVENT_WRITING), socket->defers);
}

static void on_deferred(socket_t *socket, short what) {
    if (socket->owed_events & BEV_EVENT_CONNECTED) socket->owed_events &= ~BEV_EVENT_CONNECTED, call_event(socket, BEV_EVENT_CONNECTED, 0);
    if (socket->owes_read) socket->owes_read = 0, call_data(socket, EV_READ, 0);
    if (socket->owes_write) socket->owes_write = 0, call_data(socket, EV_WRITE, 0);
    if ((what = socket->owed_events)) socket->owed_events = 0, call_event(socket, what, 0);
}

static void on_readable(socket_t *socket, short what) {
    enum { DATA, END, FAILURE, NOTHING, USUAL = 4096 };
    struct bufferevent *shown = &socket->shown;
    if (what == EV_TIMEOUT) return stop(socket, EV_READ, BEV_EVENT_TIMEOUT);
    quod_assume(quod_proving() || !socket->is_connecting);
    int descriptor = shown->ev_read.ev_fd;
    quod_require(descriptor, READABLE, socket->has_ended ? 0 : HAS_ENDED, "a bufferevent on a descriptor that cannot be read");
    quod_forget(descriptor, CAN_GIVE);
    socket->input.is_thawed = 0;
    may_move(shown->input);
    switch (socket->has_ended ? END : socket->is_broken ? 1 + quod_choose(2) : quod_choose(quod_proving() ? 4 : 3)) {
    case DATA: {
        size_t room = shown->wm_read.high && !quod_proving() ? shown->wm_read.high - evbuffer_get_length(shown->input) : USUAL;
        grow(shown->input, quod_any(1, room < USUAL ? room : USUAL), 1);
        if (!shown->wm_read.low || shown->input->length >= shown->wm_read.low) call_data(socket, EV_READ, socket->defers);
        return;
    }
    case END:
        socket->has_ended = !quod_proving(), quod_learn(descriptor, HAS_ENDED);
        return stop(socket, EV_READ, BEV_EVENT_EOF);
    case FAILURE:
        socket->is_broken = !quod_proving();
        errno = quod_proving() ? quod_vague() : ECONNRESET;
        return stop(socket, EV_READ, BEV_EVENT_ERROR);
    }
}

static void on_writable(socket_t *socket, short what) {
    enum { MOST_AT_ONCE = 16384 };
    struct bufferevent *shown = &socket->shown;
    if (what == EV_TIMEOUT) return stop(socket, EV_WRITE, BEV_EVENT_TIMEOUT);
    int has_connected = socket->is_connecting;
    if (has_connected) {
        socket->is_connecting = 0;
        quod_forget(shown->ev_write.ev_fd, IS_CONNECTING);
        quod_withdraw(CONNECTS, &shown->ev_write);
        if (!socket->is_accepted && quod_choose(2)) {
            socket->is_broken = !quod_proving();
            event_del(&shown->ev_write), event_del(&shown->ev_read);
            errno = quod_proving() ? quod_vague() : ECONNREFUSED;
            return call_event(socket, BEV_EVENT_ERROR, socket->defers);
        }
        call_event(socket, BEV_EVENT_CONNECTED, socket->defers);
        if (socket->is_freed) return;
        if (!(shown->enabled & EV_WRITE)) return (void)event_del(&shown->ev_write);
    }
    if (shown->output->has_data) {
        quod_require(shown->ev_write.ev_fd, WRITABLE, IS_BROKEN, "a bufferevent on a descriptor that cannot be written");
        quod_may_block(shown->ev_write.ev_fd), quod_forget(shown->ev_write.ev_fd, CAN_TAKE);
        int fits = quod_fits(shown->ev_write.ev_fd, shown->output->length);
        socket->output.is_thawed = 0;
        /* All of it goes, or it fails, or a part goes. A part matters to a real run only at a watermark. */
        int way = socket->is_broken ? 1 : quod_choose(quod_proving() || (shown->wm_write.low && !fits) ? 3 : 2);
        if (way == 1) {
            socket->is_broken = !quod_proving();
            errno = quod_proving() ? quod_vague() : EPIPE;
            return stop(socket, EV_WRITE, BEV_EVENT_ERROR);
        }
        if (!quod_proving() && !quod_is_vague(shown->output->length) && shown->output->length > MOST_AT_ONCE)
            quod_assume(way == 0), shrink(shown->output, MOST_AT_ONCE);
        else if (way == 0) clear(shown->output);
        else if (quod_proving()) unpin(shown->output), shown->output->length = quod_any(1, MOST_BYTES);
        else quod_assume(shown->output->length > 1), shown->output->length = 1;
        has_connected = 0;
    }
    if (!shown->output->has_data) event_del(&shown->ev_write);
    if (!has_connected && evbuffer_get_length(shown->output) <= shown->wm_write.low) call_data(socket, EV_WRITE, socket->defers);
}

static void release(socket_t *socket) { free(socket->input.pulled), free(socket->output.pulled), free(socket); }

/* The memory lasts until the library's own callback returns. */
#define HOLDING(name) \
    static void name##_holding(evutil_socket_t descriptor, short what, void *argument) { \
        socket_t *socket = argument; \
        socket->is_busy = 1; \
        name(socket, what); \
        socket->is_busy = 0; \
        if (socket->is_freed) release(socket); \
    }

HOLDING(on_readable)
HOLDING(on_writable)
HOLDING(on_deferred)

/* The interface. */

static void assign(socket_t *socket, evutil_socket_t descriptor) {
    struct bufferevent *shown = &socket->shown;
    event_assign(&shown->ev_read, shown->ev_base, descriptor, EV_READ | EV_PERSIST, on_readable_holding, socket);
    event_assign(&shown->ev_write, shown->ev_base, descriptor, EV_WRITE | EV_PERSIST, on_writable_holding, socket);
    take(&shown->ev_read, &shown->ev_write, socket->closes);
}

struct bufferevent *bufferevent_socket_new(struct event_base *base, evutil_socket_t descriptor, int options) {
    if (options & ~(BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS)) quod_unsupported("a bufferevent with locks");
    socket_t *socket = calloc(1, sizeof *socket);
    struct bufferevent *shown = &socket->shown;
    shown->ev_base = use(base);
    base->has_sockets = 1;
    shown->input = &socket->input;
    shown->output = &socket->output;
    shown->enabled = EV_WRITE;
    socket->input.owner = socket->output.owner = shown;
    socket->closes = (options & BEV_OPT_CLOSE_ON_FREE) != 0;
    socket->defers = (options & BEV_OPT_DEFER_CALLBACKS) != 0;
    event_assign(&socket->deferred, base, -1, 0, on_deferred_holding, socket);
    assign(socket, descriptor);
    return shown;
}

void bufferevent_free(struct bufferevent *shown) {
    socket_t *socket = inner(shown);
    bufferevent_setcb(shown, NULL, NULL, NULL, NULL);
    event_del(&shown->ev_read), event_del(&shown->ev_write), event_del(&socket->deferred);
    quod_withdraw(CONNECTS, &shown->ev_write);
    socket->is_freed = 1;
    if (socket->closes) quod_close(shown->ev_read.ev_fd);
    if (!shown->ev_base->is_running) shown->ev_base->has_garbage = 1;
    if (!socket->is_busy) release(socket);
}

int bufferevent_setfd(struct bufferevent *shown, evutil_socket_t descriptor) {
    socket_t *socket = inner(shown);
    event_del(&shown->ev_read), event_del(&shown->ev_write);
    quod_withdraw(CONNECTS, &shown->ev_write);
    assign(socket, descriptor);
    socket->has_ended = socket->is_broken = socket->is_accepted = 0;
    socket->input.is_thawed = socket->output.is_thawed = 1;
    if (descriptor >= 0) bufferevent_enable(shown, shown->enabled);
    return 0;
}

int bufferevent_socket_connect(struct bufferevent *shown, const struct sockaddr *address, int size) {
    socket_t *socket = inner(shown);
    quod_touch(address, address ? size : 0);
    int family = quod_family(address, size), descriptor = shown->ev_read.ev_fd;
    quod_require(descriptor, family, WRITABLE | LISTENING, "connecting a socket that is in use, or to another family");
    quod_require(descriptor, NONBLOCKING, 0, "connecting a bufferevent whose socket blocks");
    if (descriptor >= 0) quod_may_block(descriptor);
    if (quod_choose(2)) return errno = quod_proving() ? quod_vague() : family == OF_UNIX ? ENOENT : ENETUNREACH, -1;
    /* Only a TCP socket that does not block is sure to answer later. */
    int is_later = descriptor < 0 && (has_family(address, AF_INET) || has_family(address, AF_INET6));
    int is_at_once = has_family(address, AF_UNIX) || (quod_proving() && address && !is_later && quod_choose(2));
    /* It has the descriptor already, and cannot have closed it. */
    if (descriptor >= 0 && IS_SHELTERED(&shown->ev_read)) quod_set_facts(descriptor, quod_facts(descriptor) | IS_UNCLAIMED);
    if (descriptor < 0) descriptor = quod_new_descriptor(family | NONBLOCKING);
    quod_learn(descriptor, CONNECTED | IS_CONNECTING), bufferevent_setfd(shown, descriptor);
    if (is_at_once && quod_choose(2)) {
        socket->is_broken = !quod_proving();
        errno = quod_proving() ? quod_vague() : ECONNREFUSED;
        call_event(socket, BEV_EVENT_ERROR, 1);
        return bufferevent_disable(shown, EV_READ | EV_WRITE);
    }
    socket->is_connecting = 1;
    socket->is_accepted = is_at_once && !quod_proving();
    if (!is_at_once) watch(&shown->ev_write, &shown->timeout_write);
    else if (evbuffer_get_length(shown->output) <= shown->wm_write.low) call_data(socket, EV_WRITE, 1);
    if (quod_is_posted(INSERTED, &shown->ev_write)) quod_post(CONNECTS, &shown->ev_write, NULL, owed(&shown->ev_write), PENDING_EVENT);
    return 0;
}

void bufferevent_setcb(struct bufferevent *shown, bufferevent_data_cb read, bufferevent_data_cb write, bufferevent_event_cb event, void *argument) {
    inner(shown);
    shown->readcb = read;
    shown->writecb = write;
    shown->errorcb = event;
    shown->cbarg = argument;
}

void bufferevent_getcb(struct bufferevent *shown, bufferevent_data_cb *read, bufferevent_data_cb *write, bufferevent_event_cb *event, void **argument) {
    inner(shown);
    if (read) *read = shown->readcb;
    if (write) *write = shown->writecb;
    if (event) *event = shown->errorcb;
    if (argument) *argument = shown->cbarg;
}

static void set_timeout(struct event *event, struct timeval *kept, const struct timeval *timeout) {
    *kept = timeout ? *timeout : (struct timeval){0, 0};
    may_have_expired(event);
    if (quod_is_posted(INSERTED, event)) evutil_timerisset(kept) ? event_add(event, kept) : event_remove_timer(event);
}

int bufferevent_set_timeouts(struct bufferevent *shown, const struct timeval *read, const struct timeval *write) {
    inner(shown);
    set_timeout(&shown->ev_read, &shown->timeout_read, read);
    set_timeout(&shown->ev_write, &shown->timeout_write, write);
    return 0;
}

void bufferevent_setwatermark(struct bufferevent *shown, short what, size_t low, size_t high) {
    inner(shown);
    if (what & EV_WRITE) shown->wm_write = (struct event_watermark){low, high};
    if (!(what & EV_READ)) return;
    shown->wm_read = (struct event_watermark){low, high};
    /* It resumes the reading even if that has not stopped, which restarts the timeout. */
    ((socket_t *)shown)->is_suspended |= !is_full(shown);
    changed(shown->input, 0);
}

int bufferevent_priority_set(struct bufferevent *shown, int priority) {
    socket_t *socket = inner(shown);
    if (event_priority_set(&shown->ev_read, priority) || event_priority_set(&shown->ev_write, priority)) return -1;
    if (quod_proving() && priority) quod_mark(CONNECTS, &shown->ev_write, 0);
    return PRIORITY(&socket->deferred) = priority, 0;
}

struct evbuffer *bufferevent_get_input(struct bufferevent *shown) { return &inner(shown)->input; }
struct evbuffer *bufferevent_get_output(struct bufferevent *shown) { return &inner(shown)->output; }
struct event_base *bufferevent_get_base(struct bufferevent *shown) { return inner(shown), shown->ev_base; }
evutil_socket_t bufferevent_getfd(struct bufferevent *shown) { return inner(shown), shown->ev_read.ev_fd; }
short bufferevent_get_enabled(struct bufferevent *shown) { return inner(shown), shown->enabled; }
int bufferevent_socket_get_dns_error(struct bufferevent *shown) { return inner(shown), 0; }
int bufferevent_flush(struct bufferevent *shown, short what, enum bufferevent_flush_mode mode) { return inner(shown), 0; }
int bufferevent_write(struct bufferevent *shown, const void *from, size_t size) { return evbuffer_add(bufferevent_get_output(shown), from, size); }
int bufferevent_write_buffer(struct bufferevent *shown, struct evbuffer *from) { return evbuffer_add_buffer(bufferevent_get_output(shown), from); }
size_t bufferevent_read(struct bufferevent *shown, void *to, size_t size) { return evbuffer_remove(bufferevent_get_input(shown), to, size); }
int bufferevent_read_buffer(struct bufferevent *shown, struct evbuffer *to) { return evbuffer_add_buffer(to, bufferevent_get_input(shown)); }
