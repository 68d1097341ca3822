/* The base and its events. A real run activates what is ready and then runs it. A proof runs each at once, in any order,
 * which has the same callbacks and fewer states. */

struct event_base {
    char is_running, got_exit, got_break, got_continue;
    /* A bufferevent was freed outside the loop, whose next turn releases it. That counts as a callback. */
    char has_garbage;
    /* A bufferevent was made. One that is freed inside the loop is released in that turn, unless it is cut short. */
    char has_sockets;
    /* In a proof: the library has been given a descriptor to close; one that it may have had already. */
    char closes, closes_shared;
    int priorities, running_priority;
};

static struct event_base *the_base;
static char self;
/* The signal event whose callback runs, unless it persists or has been deleted. */
static struct event *signalled;

#define CALLBACK(event) ((event)->ev_evcallback.evcb_cb_union.evcb_callback)
#define ARGUMENT(event) ((event)->ev_evcallback.evcb_arg)
#define PRIORITY(event) ((event)->ev_evcallback.evcb_pri)
#define IS_ONCE(event) ((event)->ev_evcallback.evcb_closure)
/* Its listener or bufferevent was the first to have its descriptor. */
#define IS_SHELTERED(event) ((event)->ev_timeout_pos.min_heap_idx)
/* In microseconds: a persistent event's timeout, and how late it has fired. */
#define PERIOD(event) ((event)->ev_.ev_io.ev_timeout.tv_sec)
#define LATENESS(event) ((event)->ev_timeout.tv_sec)

/* In a real run, the flag of an event that each turn finds ready. */
enum { IS_READY = QUOD_KEEPS };

static const char PENDING_EVENT[] = "a pending event";

static struct event_base *use(struct event_base *base) {
    quod_assuming("libevent behaves as 2.1.12 does on Linux");
    quod_assuming("making an event base succeeds");
    quod_touch(base, sizeof *base);
    return base;
}

struct event_base *event_base_new(void) {
    if (the_base) quod_unsupported("a second event base");
    the_base = calloc(1, sizeof *the_base);
    the_base->priorities = 1;
    quod_guard(PENDING, 0, sizeof(struct event));
    return use(the_base);
}

void event_base_free(struct event_base *base) {
    if (!base) return;
    if (use(base)->is_running) quod_fail("an event base is freed while it runs");
    quod_move(PENDING | CONNECTS, 0);
    the_base = NULL;
    free(base);
}

static int may_have_garbage(struct event_base *base) { return base->has_sockets && (base->is_running || base->got_break || base->priorities > 1); }

int event_base_priority_init(struct event_base *base, int count) {
    if (may_have_garbage(use(base)) || (count >= 1 && count < base->priorities)) quod_unsupported("changing the number of priorities so late");
    if (count < 1 || count >= EVENT_MAX_PRIORITIES || quod_exists(ACTIVE, 0) || base->has_garbage) return -1;
    if (quod_proving() && quod_exists(MAY_BE_ACTIVE, 0) && quod_choose(2)) return -1;
    if (count > 1 && quod_proving() && quod_exists(TIMED, 0)) quod_unsupported("setting the number of priorities while a timeout is pending");
    if (count > MOST_PRIORITIES) quod_unsupported("having more than 16 priorities");
    return use(base)->priorities = count, 0;
}

int event_base_get_npriorities(struct event_base *base) { return use(base)->priorities; }
int event_base_got_exit(struct event_base *base) { return use(base)->got_exit; }
int event_base_got_break(struct event_base *base) { return use(base)->got_break; }
int event_base_loopbreak(struct event_base *base) { return base ? (use(base)->got_break = 1, 0) : -1; }
const char *event_base_get_method(const struct event_base *base) { return use((struct event_base *)base), quod_some_text(); }
const char *event_get_version(void) { return "2.1.12-stable"; }
int event_base_gettimeofday_cached(struct event_base *base, struct timeval *now) { return base ? use(base) : NULL, quod_scramble(now, sizeof *now), 0; }

void libevent_global_shutdown(void) {
    if (the_base && the_base->is_running) quod_unsupported("shutting the library down from a callback");
}

void event_enable_debug_mode(void) {
    if (the_base) quod_fail("debug mode is enabled after a base is made");
}

int evutil_make_socket_nonblocking(evutil_socket_t socket) { return quod_unblock(socket); }
int evutil_make_socket_closeonexec(evutil_socket_t socket) { return quod_configure(socket); }
int evutil_make_listen_socket_reuseable(evutil_socket_t socket) { return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)); }
int evutil_closesocket(evutil_socket_t socket) { return close(socket); }
int evutil_inet_pton(int family, const char *text, void *to) { return inet_pton(family, text, to); }
const char *evutil_inet_ntop(int family, const void *from, char *to, size_t size) { return inet_ntop(family, from, to, size); }

int evutil_ascii_strcasecmp(const char *a, const char *b) {
    int order = strcasecmp(a, b);
    /* A proof allows either sign, since the order of bytes beyond ASCII is not that of strcasecmp. */
    return order == 0 ? 0 : (quod_proving() ? quod_choose(2) : order > 0) ? 1 : -1;
}

/* Events. */

static struct event *known(const struct event *event) {
    short flags = event->ev_evcallback.evcb_flags;
    if (quod_is_vague(flags) || flags != EVLIST_INIT) quod_fail("an event is used that is not assigned");
    return (struct event *)event;
}

void *event_self_cbarg(void) { return &self; }

int event_assign(struct event *event, struct event_base *base, evutil_socket_t socket, short what, event_callback_fn callback, void *argument) {
    quod_touch(event, sizeof *event);
    if (quod_is_posted(PENDING, event)) quod_fail("an event is assigned while it is pending or active");
    if (what & (EV_ET | EV_FINALIZE)) quod_unsupported("an event with EV_ET or EV_FINALIZE");
    if (what & EV_SIGNAL && what & (EV_READ | EV_WRITE | EV_CLOSED)) return -1;
    event->ev_evcallback.evcb_flags = EVLIST_INIT;
    event->ev_base = base;
    event->ev_fd = socket;
    event->ev_events = what;
    CALLBACK(event) = callback;
    ARGUMENT(event) = argument == &self ? event : argument;
    PRIORITY(event) = base && use(base)->priorities > 1 ? base->priorities >> 1 : 0;
    return event->ev_res = IS_ONCE(event) = IS_SHELTERED(event) = PERIOD(event) = LATENESS(event) = 0;
}

struct event *event_new(struct event_base *base, evutil_socket_t socket, short what, event_callback_fn callback, void *argument) {
    struct event *event = malloc(sizeof *event);
    return event_assign(event, base, socket, what, callback, argument) == 0 ? event : (free(event), NULL);
}

static int is_periodic(struct event *event) { return event->ev_events & EV_PERSIST && !(event->ev_events & EV_SIGNAL); }

/* The library does not carry more than a second, and then has its timers out of order. */
static long microseconds(const struct timeval *time) {
    if ((!quod_proving() || quod_is_constant(time->tv_usec)) && (time->tv_usec < 0 || time->tv_usec > 1000000))
        quod_unsupported("a timeout whose microseconds are negative, or more than a second,");
    return time->tv_sec * 1000000 + time->tv_usec;
}

/* More urgent events can keep one waiting for ever, so a proof does not count on it. */
static int owed(struct event *event) { return !quod_proving() || PRIORITY(event) == 0 ? QUOD_OWED : 0; }

static int is_refused(struct event *event) {
    if (quod_is_posted(INSERTED | ACTIVE, event)) return 0;
    if (event->ev_events & EV_SIGNAL) return !quod_can_catch(event->ev_fd);
    if (!(event->ev_events & (EV_READ | EV_WRITE | EV_CLOSED))) return 0;
    int may_be_closed = IS_SHELTERED(event) ? event->ev_base->closes_shared : event->ev_base->closes;
    return (quod_may_not_poll(event->ev_fd) || (may_be_closed && event->ev_fd >= 0)) && quod_choose(2);
}

/* In a real run: a connection that has room becomes writable. */
static int is_writable(struct event *event) {
    int facts = quod_facts(event->ev_fd);
    return event->ev_events & EV_WRITE && (!facts || facts & ANY_FAMILY) && !(facts & LISTENING) && quod_has_room(event->ev_fd);
}

static void insert(struct event *event) {
    if (!(event->ev_events & (EV_READ | EV_WRITE | EV_CLOSED | EV_SIGNAL)) || quod_is_posted(INSERTED | ACTIVE, event)) return;
    if (event->ev_events & EV_SIGNAL) quod_catch(event->ev_fd);
    int flags = !is_writable(event) ? 0 : quod_facts(event->ev_fd) & IS_CONNECTING ? QUOD_OWED : QUOD_OWED | IS_READY;
    quod_post(event->ev_events & EV_SIGNAL ? SIGNALS : POLLED, event, NULL, QUOD_COUNTED | flags, PENDING_EVENT);
}

/* A timeout moves an active event to the end of its queue, so a proof keeps no order for one that has both. */
static void post_active(struct event *event) {
    int order = event->ev_base->priorities > 1 || quod_is_posted(TIMED, event) ? QUOD_REAL_ORDER : QUOD_ORDERED;
    quod_post(FIRST_ACTIVE << PRIORITY(event), event, NULL, order | owed(event) | QUOD_COUNTED, "an active event");
}

/* In a proof, a timeout that can still come in this turn may in truth have activated its event already. */
static void may_have_expired(struct event *event) {
    if (!quod_proving() || !quod_is_posted(TIMERS_NOW, event) || !quod_choose(2)) return;
    quod_withdraw(PENDING, event);
    event->ev_res = EV_TIMEOUT | (event->ev_res && quod_choose(2) ? event->ev_res : 0);
    quod_post(FIRST_ACTIVE << PRIORITY(event), event, NULL, owed(event) | QUOD_COUNTED, "an active event");
}

/* In a real run: nothing tells it from the timeouts that it may tie with, and there are some. */
static int is_like_its_ties(struct event *event, long delay) {
    struct event *other;
    int ties = 0;
    for (int at = 0; IS_ONCE(event) && event->ev_fd < 0 && (other = quod_at(TIMERS, at)); at++) {
        if (is_periodic(other) || quod_remaining(TIMERS, other) != delay) continue;
        if (!IS_ONCE(other) || other->ev_fd >= 0 || CALLBACK(other) != CALLBACK(event) || ARGUMENT(other) != ARGUMENT(event)) return 0;
        ties++;
    }
    return ties;
}

static void set_timer(struct event *event, long delay, int flags) {
    if (event->ev_res & EV_TIMEOUT && quod_withdraw(ACTIVE, event)) event->ev_res = 0;
    quod_withdraw(TIMED, event);
    flags |= quod_proving() && event->ev_base->priorities > 1 ? QUOD_EARLY : 0;
    /* Outside the loop the clock is read for each, so the later of two can have the later deadline. */
    flags |= !quod_proving() && (!event->ev_base->is_running || is_like_its_ties(event, delay)) ? QUOD_TIES_IN_ORDER : 0;
    quod_post_timer(TIMERS, event, delay, flags | owed(event) | QUOD_COUNTED, PENDING_EVENT);
    if (quod_proving() && quod_is_posted(ACTIVE, event)) post_active(event);
}

int event_add(struct event *event, const struct timeval *timeout) {
    if (!known(event)->ev_base) return -1;
    use(event->ev_base);
    if (timeout && quod_is_posted(INSERTED, event)) may_have_expired(event);
    if (is_refused(event)) return errno = quod_vague(), -1;
    insert(event);
    if (timeout) {
        /* Only callbacks count from a cached time. */
        if (!event->ev_base->is_running) quod_pass_time(0);
        if (is_periodic(event)) PERIOD(event) = microseconds(timeout);
        set_timer(event, microseconds(timeout), 0);
    }
    return 0;
}

int event_del(struct event *event) {
    /* Programs delete events that are only zeroed. */
    if (!quod_is_vague((long)event->ev_base) && !event->ev_base) return -1;
    use(known(event)->ev_base);
    quod_withdraw(PENDING, event);
    if (signalled == event) signalled = NULL;
    return event->ev_res = LATENESS(event) = 0;
}

int event_del_block(struct event *event) { return event_del(event); }
int event_del_noblock(struct event *event) { return event_del(event); }
void event_free(struct event *event) { event_del(event), free(event); }

int event_remove_timer(struct event *event) {
    if (!known(event)->ev_base) return -1;
    use(event->ev_base), may_have_expired(event);
    if (quod_withdraw(TIMED, event)) PERIOD(event) = 0;
    return 0;
}

void event_active(struct event *event, int what, short calls) {
    if (!known(event)->ev_base) return;
    struct event_base *base = use(event->ev_base);
    if (event->ev_events & EV_SIGNAL && calls != 1) quod_unsupported("activating a signal event other than once");
    if (quod_is_posted(ACTIVE, event)) return (void)(event->ev_res |= what);
    event->ev_res = what;
    if (PRIORITY(event) < base->running_priority) base->got_continue = 1;
    post_active(event);
}

int event_pending(const struct event *event, short what, struct timeval *deadline) {
    if (!quod_is_vague((long)event->ev_base) && !event->ev_base) return 0;
    use(known(event)->ev_base);
    int flags = quod_is_posted(INSERTED, event) ? event->ev_events & (EV_READ | EV_WRITE | EV_CLOSED | EV_SIGNAL) : 0;
    flags |= (quod_is_posted(TIMED, event) ? EV_TIMEOUT : 0) | (quod_is_posted(ACTIVE, event) ? event->ev_res : 0);
    if (deadline && flags & what & EV_TIMEOUT) quod_scramble(deadline, sizeof *deadline);
    /* In a proof it may be that its timeout has in truth activated it, and so deleted it. */
    if (quod_proving() && flags & what & ~EV_TIMEOUT && quod_is_posted(TIMERS_NOW, event) && quod_choose(2)) flags = EV_TIMEOUT;
    return flags & what & (EV_TIMEOUT | EV_READ | EV_WRITE | EV_CLOSED | EV_SIGNAL);
}

int event_priority_set(struct event *event, int priority) {
    if (quod_is_posted(ACTIVE, known(event)) || priority < 0 || priority >= event->ev_base->priorities) return -1;
    if (quod_proving() && quod_is_posted(MAY_BE_ACTIVE, event) && quod_choose(2)) return -1;
    if (quod_proving() && priority) quod_mark(TIMED, event, QUOD_EARLY | QUOD_COUNTED);
    return PRIORITY(event) = priority, 0;
}

int event_initialized(const struct event *event) { return (event->ev_evcallback.evcb_flags & EVLIST_INIT) != 0; }
evutil_socket_t event_get_fd(const struct event *event) { return known(event)->ev_fd; }
struct event_base *event_get_base(const struct event *event) { return known(event)->ev_base; }
short event_get_events(const struct event *event) { return known(event)->ev_events; }
event_callback_fn event_get_callback(const struct event *event) { return CALLBACK(known(event)); }
void *event_get_callback_arg(const struct event *event) { return ARGUMENT(known(event)); }
int event_get_priority(const struct event *event) { return PRIORITY(known(event)); }
size_t event_get_struct_event_size(void) { return sizeof(struct event); }

void event_get_assignment(const struct event *event, struct event_base **base, evutil_socket_t *socket, short *what, event_callback_fn *callback, void **argument) {
    if (base) *base = event_get_base(event);
    if (socket) *socket = event_get_fd(event);
    if (what) *what = event_get_events(event);
    if (callback) *callback = event_get_callback(event);
    if (argument) *argument = event_get_callback_arg(event);
}

int event_base_once(struct event_base *base, evutil_socket_t socket, short what, event_callback_fn callback, void *argument, const struct timeval *timeout) {
    short polled = what & (EV_READ | EV_WRITE | EV_CLOSED);
    if (!base || what & (EV_SIGNAL | EV_PERSIST) || !(polled || what & EV_TIMEOUT)) return -1;
    struct event *event = event_new(base, polled ? socket : -1, polled, callback, argument);
    IS_ONCE(event) = 1;
    if (polled || (timeout && evutil_timerisset(timeout))) return event_add(event, timeout) ? (free(event), -1) : 0;
    return event_active(event, EV_TIMEOUT, 1), 0;
}

static void exit_loop(evutil_socket_t socket, short what, void *base) { use(base)->got_exit = 1; }

int event_base_loopexit(struct event_base *base, const struct timeval *delay) {
    return event_base_once(base, -1, EV_TIMEOUT, exit_loop, base, delay);
}

/* The loop. */

static void run(struct event *event, short what) {
    event_callback_fn callback = CALLBACK(event);
    evutil_socket_t socket = event->ev_fd;
    void *argument = ARGUMENT(event);
    what |= event->ev_res;
    int is_caught = what & EV_SIGNAL && quod_is_posted(SIGNALS | SIGNALS_NOW, event);
    quod_withdraw(event->ev_events & EV_PERSIST ? ACTIVE : PENDING, event);
    if (event->ev_res = 0, is_periodic(event) && PERIOD(event)) {
        /* After a timeout the next one is counted from the deadline, unless it has passed too. */
        long delay = !quod_proving() && LATENESS(event) <= PERIOD(event) ? PERIOD(event) - LATENESS(event) : PERIOD(event);
        insert(event);
        set_timer(event, delay, what & EV_TIMEOUT ? QUOD_EARLY : 0);
    }
    LATENESS(event) = 0;
    struct event_base *base = event->ev_base;
    signalled = is_caught && !(event->ev_events & EV_PERSIST) ? event : NULL;
    if (IS_ONCE(event)) free(event);
    quod_cause(what & EV_READ ? "a descriptor can be read" : what & EV_WRITE ? "a descriptor can be written"
               : what & EV_SIGNAL ? "a signal arrives" : what & EV_TIMEOUT ? "a timeout" : "an event is active");
    callback(socket, what, argument);
    errno = quod_vague();
    if (!signalled) return;
    /* Even an event that does not persist has a callback for each signal that came before the first. */
    quod_post(REPEATS, base, NULL, 0, "an event base");
    while (signalled && !base->got_break && quod_next(REPEATS, NULL, 1)) {
        quod_touch(event, sizeof *event);
        quod_cause("the signal had come again");
        callback(socket, what, argument);
    }
    quod_withdraw(REPEATS, base);
    signalled = NULL;
}

/* Some of what a descriptor is watched for, or 0 if there is none. epoll forgets one that is closed. */
static short readiness(struct event *event) {
    short watched = event->ev_fd < 0 || quod_is_closed(event->ev_fd) ? 0 : event->ev_events & (EV_READ | EV_WRITE | EV_CLOSED);
    if (watched == 0 || watched == EV_READ || watched == EV_WRITE) return watched;
    short ready = (quod_choose(2) ? EV_READ : 0) | (quod_choose(2) ? EV_WRITE : 0) | (watched & EV_CLOSED && quod_choose(2) ? EV_CLOSED : 0);
    quod_assume(ready && (ready & watched) == ready);
    /* An end of the input can also be read. */
    quod_assume(quod_proving() || !(ready & EV_CLOSED) || (ready & EV_READ) == (watched & EV_READ));
    return ready;
}

/* Each gives whether a callback has run. */

static int run_in_any_order(struct event_base *base) {
    int any = 0;
    quod_move(POLLED, POLLED_NOW);
    quod_move(TIMERS, TIMERS_NOW);
    for (struct event *event; !base->got_break && (event = quod_next(POLLED_NOW | SIGNALS | TIMERS_NOW | ACTIVE, NULL, 1));) {
        int queue = quod_last_queue();
        short what = queue == POLLED_NOW ? readiness(event) : queue == SIGNALS ? EV_SIGNAL : 0;
        if (queue == POLLED_NOW) quod_requeue(POLLED_NOW, event, POLLED);
        if (queue == POLLED_NOW && !what) continue;
        if (queue == TIMERS_NOW) {
            what = EV_TIMEOUT | (quod_is_posted(POLLED_NOW, event) && quod_choose(2) ? readiness(event) : 0);
            quod_withdraw(PENDING, event);
            /* The timeout replaces what the event was activated with before it. */
            if (event->ev_res && quod_choose(2)) event->ev_res = 0;
        }
        any = 1;
        run(event, what);
    }
    /* With priorities a turn can leave active events for the next. */
    for (struct event *event; !base->got_break && (event = quod_next(ACTIVE, NULL, base->priorities > 1 ? QUOD_MAY_GO_ON : 0)); any = 1) run(event, 0);
    /* So can a break. What has not run may then be active still. */
    if (base->got_break || base->priorities > 1) return any;
    quod_move(POLLED_NOW, POLLED);
    quod_move(TIMERS_NOW, TIMERS);
    return any;
}

/* Events that wait for the same on one descriptor fire together, and in an order that the headers do not give. */
static void require_alone(struct event *event, short what) {
    struct event *other;
    for (int at = 0; (other = quod_at(POLLED | POLLED_NOW, at)); at++)
        if (other != event && other->ev_events & what && quod_is_same(other->ev_fd, event->ev_fd))
            quod_unsupported("waiting for the same on one descriptor with two events");
}

/* In a real run: a socket can be read in every turn while it has input, or once that has ended. */
static int is_readable(struct event *event) { return event->ev_events & EV_READ && quod_facts(event->ev_fd) & (CAN_GIVE | HAS_ENDED); }

static int has_readable(int queue) {
    struct event *event;
    for (int at = 0; !quod_proving() && (event = quod_at(queue, at)); at++)
        if (is_readable(event)) return 1;
    return 0;
}

static int run_as_linux_does(struct event_base *base, int blocks) {
    struct event *event;
    quod_move(POLLED, POLLED_NOW);
    while ((event = quod_next(POLLED_NOW, NULL, 1))) {
        short what = readiness(event);
        quod_assume(what && (what & EV_WRITE || !is_writable(event)) && (what & EV_READ || !is_readable(event)));
        require_alone(event, what);
        if (quod_facts(event->ev_fd) & READABLE) quod_learn(event->ev_fd, (what & EV_READ ? CAN_GIVE : 0) | (what & EV_WRITE && !quod_has_room(event->ev_fd) ? CAN_TAKE : 0));
        quod_requeue(POLLED_NOW, event, POLLED);
        event_active(event, what, 1);
    }
    quod_assume(!quod_exists(POLLED_NOW, IS_READY) && !has_readable(POLLED_NOW));
    quod_move(POLLED_NOW, POLLED);
    while ((event = quod_next(TIMERS, NULL, 0))) {
        LATENESS(event) = is_periodic(event) ? -quod_remaining(TIMERS, event) : 0;
        quod_withdraw(INSERTED | TIMERS | ACTIVE, event);
        event_active(event, EV_TIMEOUT, 1);
    }
    /* A signal activates all its events, after whatever else was ready. */
    quod_move(SIGNALS, SIGNALS_NOW);
    event = quod_next(SIGNALS_NOW, NULL, 1);
    for (int number = event ? event->ev_fd : 0; event; event = quod_next(SIGNALS_NOW, NULL, 0)) {
        quod_requeue(SIGNALS_NOW, event, SIGNALS);
        if (event->ev_fd == number) event_active(event, EV_SIGNAL, 1);
    }
    quod_move(SIGNALS_NOW, SIGNALS);
    if (!quod_exists(ACTIVE, 0)) return quod_assume(!blocks), 0;
    int priority = 0;
    while (!quod_exists(FIRST_ACTIVE << priority, 0)) priority++;
    /* Only where it changes, so that a turn with one priority leaves the base as it was. */
    if (priority) base->running_priority = priority;
    while (!base->got_break && !base->got_continue && (event = quod_next(FIRST_ACTIVE << priority, NULL, 0))) run(event, 0);
    base->running_priority = base->got_continue = 0;
    return 1;
}

int event_base_loop(struct event_base *base, int flags) {
    if (use(base)->is_running) return -1;
    if (flags & (EVLOOP_ONCE | EVLOOP_NONBLOCK) && may_have_garbage(base)) {
        if (!quod_proving()) quod_unsupported("one turn of a base with bufferevents, and with priorities or after a break,");
        base->has_garbage |= quod_choose(2);
    }
    base->is_running = 1;
    base->got_exit = base->got_break = 0;
    while (!base->got_exit && !base->got_break) {
        int any = base->has_garbage;
        base->has_garbage = 0;
        if (!any && !(flags & EVLOOP_NO_EXIT_ON_EMPTY) && !quod_exists(PENDING, 0)) return base->is_running = 0, 1;
        int blocks = !any && !(flags & EVLOOP_NONBLOCK) && (quod_proving() || !quod_exists(ACTIVE, 0));
        quod_wait(blocks && !has_readable(POLLED));
        quod_pass_time(1);
        any |= quod_proving() ? run_in_any_order(base) : run_as_linux_does(base, blocks);
        /* In a proof with priorities, what has not run may in truth be active, and then there is another turn. */
        int may_go_on = any && flags & EVLOOP_ONCE && quod_proving() && base->priorities > 1 && quod_exists(MAY_BE_ACTIVE, 0) && quod_choose(2);
        if (any ? flags & EVLOOP_ONCE && !may_go_on && !quod_exists(ACTIVE, 0) : flags & EVLOOP_NONBLOCK) break;
    }
    quod_pass_time(0);
    return base->is_running = 0;
}

int event_base_dispatch(struct event_base *base) { return event_base_loop(base, 0); }

/* Listeners. */

/* A listener or a bufferevent takes a descriptor, maybe to close it. A proof then lets other events fail on any that is claimed. */
static void take(struct event *event, struct event *twin, int closes) {
    if (!quod_proving()) return;
    IS_SHELTERED(event) = IS_SHELTERED(twin) = quod_forget(event->ev_fd, IS_UNCLAIMED) != 0;
    event->ev_base->closes |= closes;
    if (closes && !IS_SHELTERED(event) && event->ev_fd >= 0) event->ev_base->closes_shared = 1;
}

static int has_family(const struct sockaddr *address, int family) {
    return address && !quod_is_vague(address->sa_family) && address->sa_family == family;
}

struct evconnlistener {
    struct event event;
    evconnlistener_cb callback;
    evconnlistener_errorcb on_error;
    void *argument;
    char is_enabled, is_accepting, is_freed, closes;
    /* NONBLOCKING or 0, for its own socket and for those that it accepts. */
    char own_facts, client_facts;
};

static struct evconnlistener *unfreed(struct evconnlistener *listener) {
    if (listener->is_freed) quod_fail("a listener is used after evconnlistener_free");
    return listener;
}

/* It accepts until no client is left, whatever the callback tells the loop. */
static void accept_all(evutil_socket_t socket, short what, void *argument) {
    struct evconnlistener *listener = argument;
    listener->is_accepting = 1;
    quod_post(ACCEPTS, listener, NULL, 0, "a listener");
    for (int is_first = 1; listener->is_enabled && listener->callback && quod_next(ACCEPTS, NULL, !is_first); is_first = 0) {
        if (listener->on_error && quod_choose(2)) {
            errno = quod_proving() ? quod_vague() : EMFILE;
            quod_cause("accepting a client fails");
            listener->on_error(listener, listener->argument);
            break;
        }
        if (quod_proving() && quod_choose(2)) break;
        struct sockaddr_storage peer;
        quod_scramble(&peer, sizeof peer);
        quod_cause("a client connects");
        int family = quod_facts(socket) & ANY_FAMILY;
        int size = quod_proving() ? quod_any(2, sizeof peer)
                   : family == OF_INET ? sizeof(struct sockaddr_in) : family == OF_INET6 ? sizeof(struct sockaddr_in6) : quod_vague();
        listener->callback(listener, quod_new_descriptor((family ?: OF_INET) | CONNECTED | listener->client_facts), (struct sockaddr *)&peer, size, listener->argument);
    }
    quod_withdraw(ACCEPTS, listener);
    if (listener->is_enabled && !listener->own_facts) quod_require(socket, NONBLOCKING, 0, "a listener on a socket that blocks"), quod_may_block(socket);
    listener->is_accepting = 0;
    if (listener->is_freed) free(listener);
}

int evconnlistener_enable(struct evconnlistener *listener) {
    unfreed(listener)->is_enabled = 1;
    return listener->callback ? event_add(&listener->event, NULL) : 0;
}

int evconnlistener_disable(struct evconnlistener *listener) { return unfreed(listener)->is_enabled = 0, event_del(&listener->event); }

struct evconnlistener *evconnlistener_new(struct event_base *base, evconnlistener_cb callback, void *argument, unsigned flags, int backlog, evutil_socket_t socket) {
    if (backlog != 0 && !(quod_facts(socket) & LISTENING) && listen(socket, backlog) < 0) return NULL;
    quod_require(socket, LISTENING, 0, "a listener on a socket that does not listen");
    struct evconnlistener *listener = calloc(1, sizeof *listener);
    listener->callback = callback;
    listener->argument = argument;
    listener->client_facts = flags & LEV_OPT_LEAVE_SOCKETS_BLOCKING ? 0 : NONBLOCKING;
    listener->closes = (flags & LEV_OPT_CLOSE_ON_FREE) != 0;
    event_assign(&listener->event, base, socket, EV_READ | EV_PERSIST, accept_all, listener);
    take(&listener->event, &listener->event, listener->closes);
    if (!(flags & LEV_OPT_DISABLED)) evconnlistener_enable(listener);
    return listener;
}

struct evconnlistener *evconnlistener_new_bind(struct event_base *base, evconnlistener_cb callback, void *argument, unsigned flags, int backlog, const struct sockaddr *address, int size) {
    quod_touch(address, address ? size : 0);
    if (backlog == 0) return NULL;
    int family = quod_family(address, size), socket = quod_new_descriptor(family | NONBLOCKING | BOUND);
    if ((family == OF_UNIX && flags & (LEV_OPT_REUSEABLE_PORT | LEV_OPT_DEFERRED_ACCEPT)) || (family & ~OF_INET6 && flags & LEV_OPT_BIND_IPV6ONLY))
        quod_unsupported("this option of a listener, for this family,");
    struct evconnlistener *listener = evconnlistener_new(base, callback, argument, flags, backlog, socket);
    if (listener) listener->own_facts = NONBLOCKING;
    return listener;
}

void evconnlistener_free(struct evconnlistener *listener) {
    evconnlistener_disable(listener);
    listener->is_freed = 1;
    if (listener->closes) quod_close(listener->event.ev_fd);
    if (!listener->is_accepting) free(listener);
}

void evconnlistener_set_cb(struct evconnlistener *listener, evconnlistener_cb callback, void *argument) {
    if (!callback) quod_unsupported("taking a listener's callback away");
    unfreed(listener)->callback = callback;
    listener->argument = argument;
    if (listener->is_enabled) evconnlistener_enable(listener);
}

void evconnlistener_set_error_cb(struct evconnlistener *listener, evconnlistener_errorcb callback) { unfreed(listener)->on_error = callback; }
struct event_base *evconnlistener_get_base(struct evconnlistener *listener) { return unfreed(listener)->event.ev_base; }
evutil_socket_t evconnlistener_get_fd(struct evconnlistener *listener) { return unfreed(listener)->event.ev_fd; }
