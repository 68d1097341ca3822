/* The thread pool, async handles and mutexes. */

/* Whether a request was cancelled. */
#define IS_CANCELLED(request) ((request)->work_req.wq[0])

static void complete(uv_work_t *request) {
    quod_post(DONE, request, NULL, UNFINISHED | QUOD_OWED | QUOD_REAL_ORDER, "a work request whose callback is owed");
}

static void work(void *key) {
    uv_work_t *request = key;
    request->work_cb(request);
    complete(request);
}

int uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb callback, uv_after_work_cb after) {
    use(loop);
    quod_assuming("threads are sequentially consistent");
    if (!callback) return UV_EINVAL;
    submit(request, UV_WORK);
    request->loop = loop;
    request->work_cb = callback;
    request->after_work_cb = after;
    IS_CANCELLED(request) = NULL;
    has_wakeups = 1;
    quod_spawn(request, work, UNFINISHED | QUOD_OWED | QUOD_REAL_ORDER, "a work request whose callback is owed");
    return 0;
}

int uv_cancel(uv_req_t *any) {
    uv_work_t *request = (uv_work_t *)any;
    quod_yield();
    if (any->type != UV_WORK) return UV_EINVAL;
    if (IS_CANCELLED(request) && !quod_is_posted(DONE, request)) quod_unsupported("cancelling a request again after its callback");
    if (!IS_CANCELLED(request) && !quod_withdraw(QUOD_UNSTARTED, request)) return UV_EBUSY;
    IS_CANCELLED(request) = (void *)1;
    return complete(request), 0;
}

static void finish_work(uv_work_t *request) {
    quod_withdraw(DONE | DONE_NOW, request);
    quod_cause(IS_CANCELLED(request) ? "work is cancelled" : "work is done");
    if (request->after_work_cb) request->after_work_cb(request, IS_CANCELLED(request) ? UV_ECANCELED : 0);
}

int uv_async_init(uv_loop_t *loop, uv_async_t *async, uv_async_cb callback) {
    init(loop, async, UV_ASYNC);
    async->async_cb = callback;
    has_wakeups = 1;
    if (!quod_proving()) quod_post(ASYNCS, async, NULL, QUOD_ORDERED, "a handle that is not yet closed");
    return start(async), 0;
}

int uv_async_send(uv_async_t *async) {
    quod_yield();
    quod_touch(async, sizeof *async);
    if (!quod_is_posted(HANDLES | WALKED, async) || STATE(async)->is_closing) quod_fail("uv_async_send is called on a handle that is not open");
    quod_touch(async->loop, 1);
    if (!quod_is_posted(SENT | SENT_NOW, async)) quod_post(SENT, async, NULL, QUOD_OWED, "a handle that is not yet closed");
    return 0;
}

static void deliver(uv_async_t *async) {
    quod_withdraw(SENT | SENT_NOW, async);
    quod_cause("an async handle was sent to");
    if (async->async_cb) async->async_cb(async);
}

void uv_sleep(unsigned milliseconds) { quod_sleep(1000L * milliseconds); }
int uv_mutex_init(uv_mutex_t *mutex) { return pthread_mutex_init(mutex, NULL); }
void uv_mutex_destroy(uv_mutex_t *mutex) { pthread_mutex_destroy(mutex); }
void uv_mutex_lock(uv_mutex_t *mutex) { pthread_mutex_lock(mutex); }
int uv_mutex_trylock(uv_mutex_t *mutex) { return pthread_mutex_trylock(mutex) ? UV_EBUSY : 0; }
void uv_mutex_unlock(uv_mutex_t *mutex) { pthread_mutex_unlock(mutex); }
