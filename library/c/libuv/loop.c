/* The loop, what all handles share, timers, watchers and signals. */

static uv_loop_t default_loop, *the_loop;
static char is_running, is_in_timers, has_wakeups, is_shut_down;
/* In a proof: only a timer can have ended the wait. */
static char owes_timer;

/* The real one points into itself too. */
#define HOME(loop) (*(uv_loop_t **)&(loop)->handle_queue)

int uv_loop_init(uv_loop_t *loop) {
    if (loop == the_loop && quod_exists(QUOD_ALL_QUEUES, 0)) quod_unsupported("initialising a loop that is in use");
    quod_touch(loop, sizeof *loop);
    loop->flags = 1;
    HOME(loop) = loop;
    loop->stop_flag = 0;
    loop->active_handles = loop->active_reqs.count = quod_vague();
    return 0;
}

uv_loop_t *uv_default_loop(void) {
    if (!default_loop.flags) uv_loop_init(&default_loop);
    return &default_loop;
}

static void use(uv_loop_t *loop) {
    quod_assuming("libuv behaves as 1.44.2 does on Linux");
    quod_assuming("initialising and starting a handle succeed");
    if (quod_is_worker()) quod_unsupported("a call of the loop's functions from the thread pool");
    if (is_shut_down) quod_unsupported("using the library after uv_library_shutdown");
    if (!loop->flags) quod_fail("a loop is used that is not initialised, or is closed");
    if (HOME(loop) != loop) quod_fail("a loop is used after it was copied or moved");
    if (the_loop && the_loop != loop) quod_unsupported("a second loop");
    the_loop = loop;
}

/* The handles whose close callbacks come in this phase no longer count. */
int uv_loop_alive(const uv_loop_t *loop) { return use((uv_loop_t *)loop), quod_exists(QUOD_ALL_QUEUES & ~CLOSING_NOW, QUOD_KEEPS); }
void uv_stop(uv_loop_t *loop) { use(loop), loop->stop_flag = 1; }
uint64_t uv_now(const uv_loop_t *loop) { return use((uv_loop_t *)loop), quod_vague(); }
uint64_t uv_hrtime(void) { return quod_vague(); }
void *uv_loop_get_data(const uv_loop_t *loop) { return loop->data; }
void uv_loop_set_data(uv_loop_t *loop, void *data) { loop->data = data; }
const char *uv_strerror(int error) { return quod_some_text(); }
const char *uv_err_name(int error) { return quod_some_text(); }
const char *uv_version_string(void) { return UV_VERSION_SUFFIX "1.44.2"; }

/* It waits for the pool, and ends it. */
void uv_library_shutdown(void) {
    if (quod_exists(QUOD_UNSTARTED | QUOD_RUNNING, 0) || quod_is_worker()) quod_unsupported("shutting the library down while its pool has work");
    is_shut_down = 1;
}

/* In a timer's callback, it can make the timers that were started there due in the same phase. */
void uv_update_time(uv_loop_t *loop) {
    use(loop), quod_pass_time(1);
    if (quod_proving() && is_in_timers) quod_move(TIMERS, TIMERS_NOW);
}

int uv_loop_close(uv_loop_t *loop) {
    if (uv_loop_alive(loop) || quod_exists(HANDLES | WALKED, 0)) return UV_EBUSY;
    if (is_running) quod_fail("a loop is closed while it runs");
    loop->flags = 0;
    the_loop = NULL;
    return 0;
}

/* Handles. */

#define SIZE(TYPE, name) case UV_##TYPE: return sizeof(uv_##name##_t);

size_t uv_handle_size(uv_handle_type type) {
    switch (type) { UV_HANDLE_TYPE_MAP(SIZE) default: return -1; }
}

size_t uv_req_size(uv_req_type type) {
    switch (type) { UV_REQ_TYPE_MAP(SIZE) default: return -1; }
}

/* The library takes all of a handle or a request but its first field, `data`. */
static void take_over(void *memory, size_t size) { quod_scramble((void **)memory + 1, size - sizeof(void *)); }

static void init(uv_loop_t *loop, void *memory, uv_handle_type type) {
    uv_handle_t *handle = memory;
    use(loop);
    if (quod_is_posted(HANDLES | WALKED, handle)) {
        if (STATE(handle)->is_active || STATE(handle)->is_closing) quod_fail("a handle is initialised while it is active or closing");
        quod_unsupported("initialising a handle that is open");
    }
    quod_guard(HANDLES | WALKED, sizeof handle->data, sizeof *handle);
    take_over(handle, uv_handle_size(type));
    handle->loop = loop;
    handle->type = type;
    *STATE(handle) = (state_t){0};
    quod_post(HANDLES, handle, NULL, QUOD_REAL_ORDER, "a handle that is not yet closed");
}

/* The state of a handle that is open, closing or closed. */
static state_t *known(const void *handle) {
    quod_touch(handle, sizeof(uv_handle_t));
    if (quod_is_worker()) quod_unsupported("a call of the loop's functions from the thread pool");
    if (!quod_is_posted(HANDLES | WALKED, handle) && (quod_is_vague(STATE(handle)->is_closing) || !STATE(handle)->is_closing))
        quod_fail("a handle is used that is not initialised");
    if (!STATE(handle)->is_closing) quod_touch(((uv_handle_t *)handle)->loop, 1);
    return STATE(handle);
}

static void update(void *handle) {
    state_t *state = STATE(handle);
    int keeps = state->is_active && !state->is_unreferenced;
    int counts = state->is_closing || state->is_active;
    quod_mark(HANDLES | WALKED, handle, QUOD_REAL_ORDER | (keeps ? QUOD_KEEPS : 0) | (counts ? QUOD_COUNTED : 0));
}

static void set_active(void *handle, int is_active) { STATE(handle)->is_active = is_active, update(handle); }

static void start(void *handle) {
    if (known(handle)->is_closing) quod_fail("a handle is started that is closing or closed");
    set_active(handle, 1);
}

void uv_ref(uv_handle_t *handle) { known(handle)->is_unreferenced = 0, update(handle); }
void uv_unref(uv_handle_t *handle) { known(handle)->is_unreferenced = 1, update(handle); }
int uv_has_ref(const uv_handle_t *handle) { return !known(handle)->is_unreferenced; }
/* Programs ask these of zeroed memory too, and from other threads. */
int uv_is_active(const uv_handle_t *handle) { return quod_yield(), STATE(handle)->is_active; }
int uv_is_closing(const uv_handle_t *handle) { return quod_is_worker() ? quod_yield() : (void)0, STATE(handle)->is_closing; }
void *uv_handle_get_data(const uv_handle_t *handle) { return handle->data; }
void uv_handle_set_data(uv_handle_t *handle, void *data) { handle->data = data; }
uv_loop_t *uv_handle_get_loop(const uv_handle_t *handle) { return handle->loop; }
uv_handle_type uv_handle_get_type(const uv_handle_t *handle) { return handle->type; }
const char *uv_handle_type_name(uv_handle_type type) { return type >= UV_ASYNC && type <= UV_FILE ? quod_some_text() : NULL; }
void *uv_req_get_data(const uv_req_t *request) { return request->data; }
void uv_req_set_data(uv_req_t *request, void *data) { request->data = data; }
uv_req_type uv_req_get_type(const uv_req_t *request) { return request->type; }

static void submit(void *request, uv_req_type type) {
    int queues = WRITES | WRITTEN | REQUESTS | QUOD_UNSTARTED | QUOD_RUNNING | DONE | DONE_NOW;
    if (quod_is_posted(queues, request)) quod_fail("a request is submitted again before its callback");
    quod_guard(queues, sizeof(void *), sizeof(uv_req_t));
    take_over(request, uv_req_size(type));
    ((uv_req_t *)request)->type = type;
}

void uv_close(uv_handle_t *handle, uv_close_cb callback) {
    if (handle->type == UV_ASYNC) quod_yield();
    state_t *state = known(handle);
    if (state->is_closing) quod_fail("a handle is closed twice");
    state->is_closing = 1;
    handle->close_cb = callback;
    if (handle->type == UV_TIMER) owes_timer = 0;
    if (handle->type == UV_SIGNAL) ((uv_signal_t *)handle)->signum = 0;
    if (handle->type == UV_TCP || handle->type == UV_NAMED_PIPE || handle->type == UV_TTY) close_stream((uv_stream_t *)handle);
    quod_withdraw(QUOD_ALL_QUEUES & ~(HANDLES | WALKED), handle);
    set_active(handle, 0);
    quod_post(CLOSING, handle, NULL, QUOD_KEEPS | QUOD_REAL_ORDER | QUOD_FIRST, "a handle that is not yet closed");
}

static void finish_closing(uv_handle_t *handle) {
    if (handle->type == UV_TCP || handle->type == UV_NAMED_PIPE || handle->type == UV_TTY) {
        /* A proof makes one callback at a time, and comes back. */
        while (finish_requests((uv_stream_t *)handle))
            if (quod_proving()) return;
    }
    /* A signal that was caught and not yet reported delays the close. */
    if (handle->type == UV_SIGNAL && quod_proving() && !STATE(handle)->has_waited && quod_choose(2))
        return STATE(handle)->has_waited = 1, quod_requeue(CLOSING_NOW, handle, CLOSING);
    quod_withdraw(QUOD_ALL_QUEUES, handle);
    STATE(handle)->is_unreferenced = 1;
    quod_cause("a handle has closed");
    if (handle->close_cb) handle->close_cb(handle);
}

void uv_walk(uv_loop_t *loop, uv_walk_cb callback, void *argument) {
    static char is_walking;
    use(loop);
    if (is_walking) quod_unsupported("a walk inside a walk");
    is_walking = 1;
    quod_move(HANDLES, WALKED);
    for (uv_handle_t *handle; (handle = quod_next(WALKED, NULL, 0));) {
        quod_requeue(WALKED, handle, HANDLES);
        quod_cause("uv_walk visits a handle");
        callback(handle, argument);
    }
    is_walking = 0;
}

/* Timers. */

int uv_timer_init(uv_loop_t *loop, uv_timer_t *timer) {
    init(loop, timer, UV_TIMER);
    timer->timer_cb = NULL;
    timer->repeat = 0;
    return 0;
}

int uv_timer_stop(uv_timer_t *timer) {
    known(timer);
    owes_timer = 0;
    quod_withdraw(TIMERS | TIMERS_NOW, timer);
    set_active(timer, 0);
    return 0;
}

int uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t timeout, uint64_t repeat) {
    const uint64_t never = 1ULL << 40;
    if (known(timer)->is_closing || !callback) return UV_EINVAL;
    uv_timer_stop(timer);
    timer->timer_cb = callback;
    timer->repeat = repeat;
    /* One that takes decades only keeps the loop alive. */
    if (timeout >= never) return set_active(timer, 1), 0;
    /* A proof only compares delays. */
    long delay = quod_proving() ? timeout : 1000 * timeout;
    int queue = quod_proving() && is_in_timers && timeout == 0 ? TIMERS_NOW : TIMERS;
    quod_post_timer(queue, timer, delay, QUOD_OWED | QUOD_TIES_IN_ORDER, "a handle that is not yet closed");
    set_active(timer, 1);
    return 0;
}

int uv_timer_again(uv_timer_t *timer) {
    known(timer);
    if (!timer->timer_cb) return UV_EINVAL;
    if (timer->repeat) uv_timer_start(timer, timer->timer_cb, timer->repeat, timer->repeat);
    return 0;
}

void uv_timer_set_repeat(uv_timer_t *timer, uint64_t repeat) { timer->repeat = repeat; }
uint64_t uv_timer_get_repeat(const uv_timer_t *timer) { return timer->repeat; }
uint64_t uv_timer_get_due_in(const uv_timer_t *timer) { return known(timer), quod_touch(timer->loop, 1), quod_vague(); }

static void run_timers(void) {
    quod_pass_time(0);
    if (quod_proving()) quod_move(TIMERS, TIMERS_NOW);
    is_in_timers = 1;
    for (uv_timer_t *timer; (timer = quod_next(quod_proving() ? TIMERS_NOW : TIMERS, NULL, quod_proving() && !owes_timer ? QUOD_MAY_GO_ON : 0));) {
        uv_timer_stop(timer);
        uv_timer_again(timer);
        quod_cause("a timer is due");
        timer->timer_cb(timer);
    }
    is_in_timers = owes_timer = 0;
    if (quod_proving()) quod_move(TIMERS_NOW, TIMERS);
}

/* Idle, prepare and check handles. */

#define WATCHER(name, QUEUE) \
    int uv_##name##_init(uv_loop_t *loop, uv_##name##_t *handle) { return init(loop, handle, UV_##QUEUE), 0; } \
    int uv_##name##_start(uv_##name##_t *handle, uv_##name##_cb callback) { \
        if (known(handle)->is_active) return 0; \
        if (!callback) return UV_EINVAL; \
        start(handle); \
        handle->name##_cb = callback; \
        quod_post(QUEUE, handle, NULL, QUOD_REAL_ORDER | QUOD_FIRST, "a handle that is not yet closed"); \
        return 0; \
    } \
    int uv_##name##_stop(uv_##name##_t *handle) { \
        known(handle); \
        quod_withdraw(QUEUE | WATCHERS_NOW, handle); \
        return set_active(handle, 0), 0; \
    } \
    static void run_##name(void) { \
        quod_move(QUEUE, WATCHERS_NOW); \
        for (uv_##name##_t *handle; (handle = quod_next(WATCHERS_NOW, NULL, 0));) { \
            quod_requeue(WATCHERS_NOW, handle, QUEUE); \
            quod_cause("the " #name " phase"); \
            handle->name##_cb(handle); \
        } \
    }

WATCHER(idle, IDLE)
WATCHER(prepare, PREPARE)
WATCHER(check, CHECK)

/* Signals. */

int uv_signal_init(uv_loop_t *loop, uv_signal_t *handle) {
    init(loop, handle, UV_SIGNAL);
    return handle->signum = 0;
}

static int watch_signal(uv_signal_t *handle, uv_signal_cb callback, int number, int is_one_shot) {
    if (known(handle)->is_closing) start(handle);
    if (number == 0) return UV_EINVAL;
    handle->signal_cb = callback;
    if (handle->signum == number) return 0;
    uv_signal_stop(handle);
    if (!quod_can_catch(number)) return UV_EINVAL;
    quod_catch(number), start(handle);
    handle->signum = number;
    STATE(handle)->is_one_shot |= is_one_shot;
    quod_post(SIGNALS, handle, NULL, 0, "a handle that is not yet closed");
    return 0;
}

int uv_signal_start(uv_signal_t *handle, uv_signal_cb callback, int number) { return watch_signal(handle, callback, number, 0); }
int uv_signal_start_oneshot(uv_signal_t *handle, uv_signal_cb callback, int number) { return watch_signal(handle, callback, number, 1); }

int uv_signal_stop(uv_signal_t *handle) {
    known(handle);
    quod_withdraw(SIGNALS | SIGNALS_NOW, handle);
    set_active(handle, 0);
    return handle->signum = 0;
}

static void catch_signal(uv_signal_t *handle) {
    quod_cause("a signal arrives");
    handle->signal_cb(handle, handle->signum);
    if (STATE(handle)->is_one_shot) uv_signal_stop(handle);
}

/* Polling. Each gives whether anything happened. */

static int poll_in_any_order(void) {
    int any = 0;
    quod_move(SENT, SENT_NOW);
    for (void *key; (key = quod_next(POLLED | OUTPUT | SIGNALS | DONE | SENT | SENT_NOW, NULL, 1)); any = 1) {
        switch (quod_last_queue()) {
        case POLLED: poll_stream(key); break;
        case OUTPUT: report(key); break;
        case SIGNALS: catch_signal(key); break;
        case DONE: finish_work(key); break;
        default: deliver(key);
        }
    }
    for (void *key; (key = quod_next(SENT_NOW, NULL, 0)); any = 1) deliver(key);
    return any;
}

static int poll_streams(void) {
    int any = 0;
    for (uv_stream_t *stream; (stream = quod_next(POLLED_NOW, NULL, 1)); any = 1) {
        quod_requeue(POLLED_NOW, stream, POLLED);
        poll_stream(stream);
    }
    return any;
}

/* Finished work and async handles share a descriptor, and signals come last. One signal goes to all its handles. */
static int poll_as_linux_does(void) {
    quod_move(POLLED, POLLED_NOW);
    quod_move(SIGNALS, SIGNALS_NOW);
    int is_woken = has_wakeups && quod_exists(DONE | SENT, 0), any = poll_streams();
    if (is_woken) {
        quod_move(DONE, DONE_NOW);
        for (uv_work_t *work; (work = quod_next(DONE_NOW, NULL, 0));) finish_work(work);
        quod_move(ASYNCS, WATCHERS_NOW);
        for (uv_async_t *async; (async = quod_next(WATCHERS_NOW, NULL, 0));) {
            quod_requeue(WATCHERS_NOW, async, ASYNCS);
            if (quod_is_posted(SENT, async)) deliver(async);
        }
        any = 1, poll_streams();
    }
    quod_move(POLLED_NOW, POLLED);
    uv_signal_t *handle = quod_next(SIGNALS_NOW, NULL, 1);
    for (int number = handle ? handle->signum : 0; handle; handle = quod_next(SIGNALS_NOW, NULL, 0), any = 1) {
        quod_requeue(SIGNALS_NOW, handle, SIGNALS);
        if (handle->signum == number) catch_signal(handle);
    }
    quod_move(SIGNALS_NOW, SIGNALS);
    return any;
}

static void poll_once(int blocks, uv_run_mode mode) {
    for (;;) {
        errno = quod_vague();
        quod_wait(blocks);
        quod_pass_time(1);
        if ((quod_proving() ? poll_in_any_order() : poll_as_linux_does()) || !blocks) return;
        if (!quod_proving()) return quod_assume(quod_is_due(TIMERS));
        /* A descriptor can wake the loop with nothing to report. */
        if (quod_choose(2)) continue;
        if (mode != UV_RUN_ONCE || has_wakeups || quod_exists(POLLED | OUTPUT | SIGNALS, 0)) return;
        if ((owes_timer = quod_exists(TIMERS, 0))) return;
    }
}

static int run_deferred(void) {
    int any = 0;
    if (!quod_proving()) quod_move(DEFERRED, DEFERRED_NOW);
    for (uv_stream_t *stream; (stream = quod_next(quod_proving() ? OUTPUT : DEFERRED_NOW, NULL, quod_proving())); any = 1) {
        quod_withdraw(DEFERRED_NOW, stream);
        report(stream);
    }
    return any;
}

int uv_run(uv_loop_t *loop, uv_run_mode mode) {
    int is_alive = uv_loop_alive(loop);
    if (mode != UV_RUN_DEFAULT && mode != UV_RUN_ONCE && mode != UV_RUN_NOWAIT) quod_unsupported("this mode of uv_run");
    if (is_running) quod_fail("uv_run is called from a callback");
    is_running = 1;
    quod_pass_time(1);
    while (is_alive && !loop->stop_flag) {
        run_timers();
        int may_block = !(run_deferred() && mode == UV_RUN_ONCE) && mode != UV_RUN_NOWAIT;
        run_idle();
        run_prepare();
        poll_once(may_block && !loop->stop_flag && !quod_exists(IDLE | DEFERRED | CLOSING, 0) && uv_loop_alive(loop), mode);
        run_check();
        quod_move(CLOSING, CLOSING_NOW);
        for (uv_handle_t *handle; (handle = quod_next(CLOSING_NOW, NULL, 0));) finish_closing(handle);
        if (mode == UV_RUN_ONCE) run_timers();
        is_alive = uv_loop_alive(loop);
        if (mode != UV_RUN_DEFAULT) break;
    }
    is_running = loop->stop_flag = 0;
    return is_alive;
}
