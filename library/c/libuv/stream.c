/* TCP, pipes and terminals. A real run decides at once whether a write finishes, and a proof only at its callback. */

/* No system call gives UV_ECANCELED, which is -125, or UV_EOF. */
static int some_error(int usual) { return errno = quod_vague(), quod_proving() ? quod_any(-124, -1) : usual; }

uv_buf_t uv_buf_init(char *base, unsigned int length) { return (uv_buf_t){base, length}; }

static void note(void *stream, int facts) { STATE(stream)->facts |= quod_proving() ? 0 : facts; }

static int init_stream(uv_loop_t *loop, void *memory, uv_handle_type type) {
    uv_stream_t *stream = memory;
    init(loop, stream, type);
    stream->alloc_cb = NULL;
    stream->read_cb = NULL;
    stream->connect_req = NULL;
    stream->shutdown_req = NULL;
    return stream->write_queue_size = 0;
}

int uv_tcp_init(uv_loop_t *loop, uv_tcp_t *tcp) { return init_stream(loop, tcp, UV_TCP); }

int uv_tcp_init_ex(uv_loop_t *loop, uv_tcp_t *tcp, unsigned family) {
    if (family != AF_UNSPEC && family != AF_INET && family != AF_INET6) return UV_EINVAL;
    if (family != AF_UNSPEC && quod_choose(2)) return use(loop), some_error(UV_EMFILE);
    uv_tcp_init(loop, tcp);
    STATE(tcp)->is_open = family != AF_UNSPEC;
    note(tcp, family == AF_INET ? OF_INET : family == AF_INET6 ? OF_INET6 : 0);
    return 0;
}

int uv_pipe_init(uv_loop_t *loop, uv_pipe_t *pipe, int ipc) {
    if (ipc) quod_unsupported("passing handles over a pipe");
    return pipe->ipc = init_stream(loop, pipe, UV_NAMED_PIPE);
}

static state_t *unclosed(void *stream) {
    if (known(stream)->is_closing) quod_fail("a stream is used that is closing or closed");
    return STATE(stream);
}

static void set_open(state_t *state) { state->is_open = state->is_readable = state->is_writable = 1; }

/* A pipe or a terminal may have been opened for one direction only. */
static void adopt(uv_stream_t *stream, int descriptor) {
    int may_be_one_way = stream->type != UV_TCP && quod_may_be_one_way(descriptor);
    if (may_be_one_way && !quod_proving()) quod_unsupported("a stream on a file that may be open for one direction");
    int way = may_be_one_way ? quod_choose(3) : 0;
    set_open(STATE(stream));
    note(stream, quod_facts(descriptor) ?: CONNECTED);
    STATE(stream)->is_inherited = !quod_proving() && !quod_facts(descriptor);
    STATE(stream)->has_ended = (quod_facts(descriptor) & HAS_ENDED) != 0;
    STATE(stream)->is_broken = (quod_facts(descriptor) & IS_BROKEN) != 0;
    STATE(stream)->is_readable = way != 1;
    STATE(stream)->is_writable = way != 2;
    if (!quod_proving() && descriptor > 2) stream->io_watcher.fd = descriptor;
}

static int open_stream(void *stream, int descriptor) {
    state_t *state = unclosed(stream);
    if (!quod_is_descriptor(descriptor)) return UV_EBADF;
    if (state->is_open) quod_unsupported("opening a stream that is open");
    if ((quod_proving() || quod_name_state(descriptor) == QUOD_NO_NAME) && quod_choose(2)) return some_error(UV_EBADF);
    return adopt(stream, descriptor), 0;
}

int uv_tcp_open(uv_tcp_t *tcp, uv_os_sock_t socket) { return open_stream(tcp, socket); }
int uv_pipe_open(uv_pipe_t *pipe, uv_file file) { return open_stream(pipe, file); }

int uv_tty_init(uv_loop_t *loop, uv_tty_t *tty, uv_file file, int unused) {
    /* It refuses a regular file, as when the output is redirected. */
    if (!quod_is_descriptor(file) || (!(quod_facts(file) & ANY_FAMILY) && quod_choose(2))) return use(loop), some_error(UV_EINVAL);
    return init_stream(loop, tty, UV_TTY), adopt((uv_stream_t *)tty, file), 0;
}

int uv_tty_set_mode(uv_tty_t *tty, uv_tty_mode_t mode) {
    return known(tty), (quod_proving() || mode != UV_TTY_MODE_NORMAL) && quod_choose(2) ? some_error(UV_ENOTTY) : 0;
}

int uv_tty_reset_mode(void) { return quod_proving() && quod_choose(2) ? some_error(0) : 0; }
static int configure(uv_tcp_t *tcp) { return known(tcp)->is_open && quod_proving() && quod_choose(2) ? some_error(0) : 0; }
int uv_tcp_nodelay(uv_tcp_t *tcp, int enable) { return configure(tcp); }
int uv_tcp_keepalive(uv_tcp_t *tcp, int enable, unsigned delay) { return known(tcp)->is_open && enable && (!delay || delay > 32767) ? UV_EINVAL : configure(tcp); }
int uv_tcp_simultaneous_accepts(uv_tcp_t *tcp, int enable) { return known(tcp), 0; }
int uv_is_readable(const uv_stream_t *stream) { return known(stream)->is_readable; }
int uv_is_writable(const uv_stream_t *stream) { return known(stream)->is_writable; }
size_t uv_stream_get_write_queue_size(const uv_stream_t *stream) { return stream->write_queue_size; }

/* Addresses. */

static int parse_address(const char *text, void *address, size_t size) {
    quod_scramble(address, size);
    ((struct sockaddr *)address)->sa_family = size == sizeof(struct sockaddr_in) ? AF_INET : AF_INET6;
    return quod_is_address(text, size == sizeof(struct sockaddr_in)) ? 0 : UV_EINVAL;
}

int uv_ip4_addr(const char *text, int port, struct sockaddr_in *to) { return parse_address(text, to, sizeof *to); }
int uv_ip6_addr(const char *text, int port, struct sockaddr_in6 *to) { return parse_address(text, to, sizeof *to); }
int uv_ip4_name(const struct sockaddr_in *from, char *to, size_t size) { return quod_touch(from, sizeof *from), quod_scramble(to, size), size < 16 ? quod_vague() : 0; }
int uv_ip6_name(const struct sockaddr_in6 *from, char *to, size_t size) { return quod_touch(from, sizeof *from), quod_scramble(to, size), size < 46 ? quod_vague() : 0; }

int uv_tcp_getsockname(const uv_tcp_t *tcp, struct sockaddr *name, int *size) {
    if (!known(tcp)->is_open) return UV_EBADF;
    quod_scramble(name, *size);
    *size = quod_vague();
    return quod_proving() && !STATE(tcp)->is_listening && quod_choose(2) ? some_error(0) : 0;
}

int uv_tcp_getpeername(const uv_tcp_t *tcp, struct sockaddr *name, int *size) {
    state_t *state = known(tcp);
    if (state->is_open && (!state->is_readable || state->is_broken || quod_choose(2))) return state->is_broken = !quod_proving(), some_error(UV_ENOTCONN);
    return uv_tcp_getsockname(tcp, name, size);
}

int uv_fileno(const uv_handle_t *handle, uv_os_fd_t *descriptor) {
    if (handle->type != UV_TCP && handle->type != UV_NAMED_PIPE && handle->type != UV_TTY) return UV_EINVAL;
    if (!known(handle)->is_open) return UV_EBADF;
    return *descriptor = quod_vague(), 0;
}

/* Puts the stream in the queues that its state calls for. */
static void watch(uv_stream_t *stream) {
    state_t *state = STATE(stream);
    if (state->is_closing) return;
    int has_writes = quod_owned(WRITES, stream) != 0, has_output = has_writes || stream->connect_req;
    if (state->is_reading || (state->is_listening && !state->has_connection) || (has_output && !quod_proving())) {
        if (!quod_is_posted(POLLED | POLLED_NOW, stream)) quod_post(POLLED, stream, NULL, state->has_ended ? QUOD_OWED : 0, "a handle that is not yet closed");
    } else {
        quod_withdraw(POLLED | POLLED_NOW, stream);
    }
    if (quod_proving() && (has_output || stream->shutdown_req)) quod_post(OUTPUT, stream, NULL, 0, "a handle that is not yet closed");
    else quod_withdraw(OUTPUT, stream);
    if (stream->shutdown_req) quod_mark(REQUESTS, stream->shutdown_req, UNFINISHED | (has_writes || state->is_stalled ? 0 : QUOD_OWED));
}

static void defer(uv_stream_t *stream) {
    if (!quod_proving() && !quod_is_posted(DEFERRED | DEFERRED_NOW, stream))
        quod_post(DEFERRED, stream, NULL, QUOD_ORDERED, "a handle that is not yet closed");
}

/* Servers. */

/* A call that makes the socket can fail before there is one. */
static int fails_to_open(state_t *state) { return quod_proving() && !state->is_open && quod_choose(2); }

/* A real run ends unless the socket is new or of the address's family, and has none of these facts. */
static void require_address(uv_tcp_t *tcp, const struct sockaddr *address, int none_of) {
    int family = quod_family(address, sizeof(struct sockaddr_in6));
    if (family == OF_UNIX || STATE(tcp)->facts & (none_of | (ANY_FAMILY & ~family))) quod_unsupported("this address for a socket in this state");
    note(tcp, family);
}

/* If the address is taken, the error comes only from uv_listen or uv_tcp_connect. */
int uv_tcp_bind(uv_tcp_t *tcp, const struct sockaddr *address, unsigned flags) {
    quod_touch(address, sizeof *address);
    if (known(tcp)->is_closing || (flags & UV_TCP_IPV6ONLY && address->sa_family != AF_INET6)) return UV_EINVAL;
    require_address(tcp, address, BOUND);
    if (fails_to_open(STATE(tcp))) return some_error(0);
    STATE(tcp)->is_open = 1;
    return quod_choose(2) ? some_error(UV_EACCES) : (note(tcp, BOUND), 0);
}

int uv_pipe_bind(uv_pipe_t *pipe, const char *name) {
    quod_touch(name, 1);
    if (known(pipe)->is_closing || STATE(pipe)->is_open) return UV_EINVAL;
    if (quod_choose(2)) return some_error(UV_EADDRINUSE);
    return STATE(pipe)->is_open = 1, 0;
}

int uv_listen(uv_stream_t *stream, int backlog, uv_connection_cb callback) {
    state_t *state = known(stream);
    if (state->is_closing || stream->type == UV_TTY || (stream->type != UV_TCP && !state->is_open)) return UV_EINVAL;
    if (state->is_listening || state->is_reading || stream->connect_req || (state->facts & WRITABLE && state->facts & ANY_FAMILY))
        quod_unsupported("listening on a stream that is in use");
    if (fails_to_open(state)) return some_error(0);
    state->is_open = 1;
    if (quod_choose(2)) return some_error(UV_EADDRINUSE);
    stream->connection_cb = callback;
    state->is_listening = 1;
    note(stream, BOUND | LISTENING);
    start(stream);
    return watch(stream), 0;
}

int uv_accept(uv_stream_t *server, uv_stream_t *client) {
    if (!known(server)->has_connection) return UV_EAGAIN;
    quod_assuming("the first uv_accept for a connection succeeds");
    if (unclosed(client)->is_open || (client->type != UV_TCP && client->type != UV_NAMED_PIPE))
        quod_unsupported("accepting into a handle other than a new stream");
    STATE(server)->has_connection = 0;
    watch(server);
    return set_open(STATE(client)), note(client, (STATE(server)->facts & ANY_FAMILY ?: OF_UNIX) | CONNECTED), 0;
}

static void connect_to(uv_stream_t *server) {
    int status = quod_choose(2) ? some_error(UV_ENOMEM) : 0;
    STATE(server)->has_connection = status == 0;
    quod_cause(status == 0 ? "a client connects" : "accepting a client fails");
    server->connection_cb(server, status);
    watch(server);
}

/* Clients. */

static void begin_connecting(uv_connect_t *request, uv_stream_t *stream, uv_connect_cb callback) {
    submit(request, UV_CONNECT);
    request->handle = stream;
    request->cb = callback;
    stream->connect_req = request;
    STATE(stream)->is_broken = 0;
    note(stream, CONNECTED);
    quod_post(REQUESTS, request, stream, UNFINISHED | QUOD_OWED, "a connect request whose callback is owed");
    watch(stream);
}

int uv_tcp_connect(uv_connect_t *request, uv_tcp_t *tcp, const struct sockaddr *address, uv_connect_cb callback) {
    quod_touch(address, sizeof *address);
    state_t *state = unclosed(tcp);
    if (tcp->connect_req) return UV_EALREADY;
    if (state->is_listening) quod_unsupported("connecting a stream that listens");
    require_address(tcp, address, WRITABLE);
    if (fails_to_open(state)) return some_error(0);
    /* If the address that it was bound to is taken, it stays as it is, and the connect is sure to fail. */
    state->is_taken = state->is_open && quod_proving() && quod_choose(2);
    if (!state->is_taken) set_open(state);
    if (quod_choose(2)) return state->is_taken = 0, state->is_broken = !quod_proving(), some_error(UV_ENETUNREACH);
    return begin_connecting(request, (uv_stream_t *)tcp, callback), 0;
}

/* A refusal is known at once, and leaves the stream neither readable nor writable. */
void uv_pipe_connect(uv_connect_t *request, uv_pipe_t *pipe, const char *name, uv_connect_cb callback) {
    quod_touch(name, 1);
    state_t *state = unclosed(pipe);
    if (pipe->connect_req) quod_fail("a pipe is connected while it is connecting");
    if (state->is_open) quod_unsupported("connecting a pipe that is open, as it is after a refusal,");
    state->is_open = !fails_to_open(state);
    state->is_taken = !state->is_open || quod_choose(2);
    note(pipe, OF_UNIX);
    if (!state->is_taken) set_open(state);
    begin_connecting(request, (uv_stream_t *)pipe, callback);
    if (state->is_taken) defer((uv_stream_t *)pipe);
}

static void finish_connecting(uv_stream_t *stream, int status) {
    uv_connect_t *request = stream->connect_req;
    stream->connect_req = NULL;
    quod_withdraw(REQUESTS, request);
    watch(stream);
    quod_cause(status == 0 ? "a connection is made" : status == UV_ECANCELED ? "a connect is cancelled" : "a connect fails");
    if (request->cb) request->cb(request, status);
}

/* Reading. */

static void require_connection(uv_stream_t *stream) {
    int facts = STATE(stream)->facts;
    if (!quod_proving() && (!(facts & WRITABLE) || facts & LISTENING) && !STATE(stream)->is_broken) quod_unsupported("using a socket that is not connected");
}

int uv_read_start(uv_stream_t *stream, uv_alloc_cb allocate, uv_read_cb callback) {
    if (!stream || !allocate || !callback || known(stream)->is_closing) return UV_EINVAL;
    if (STATE(stream)->is_reading) return UV_EALREADY;
    if (!STATE(stream)->is_readable) return UV_ENOTCONN;
    if (STATE(stream)->is_listening) quod_unsupported("reading a stream that listens");
    require_connection(stream);
    stream->alloc_cb = allocate;
    stream->read_cb = callback;
    STATE(stream)->is_reading = 1;
    start(stream);
    return watch(stream), 0;
}

/* The library clears these fields at some stops and not at others. */
static void forget_reader(uv_stream_t *stream) { stream->alloc_cb = (uv_alloc_cb)quod_vague(), stream->read_cb = (uv_read_cb)quod_vague(); }

int uv_read_stop(uv_stream_t *stream) {
    if (!known(stream)->is_reading) return 0;
    STATE(stream)->is_reading = 0;
    forget_reader(stream);
    set_active(stream, 0);
    return watch(stream), 0;
}

/* In a real run, gives whether it has filled the buffer. */
static int read_once(uv_stream_t *stream) {
    enum { DATA, END, FAILURE, NOTHING, HANG_UP };
    state_t *state = STATE(stream);
    int what = state->has_ended ? END : state->is_broken ? 1 + quod_choose(2) : quod_choose(quod_proving() ? 5 : 4);
    uv_buf_t buffer = {NULL, 0};
    /* After a hang-up the end of the input can be reported with no buffer. */
    if (what != HANG_UP) {
        quod_cause("a stream can be read");
        stream->alloc_cb((uv_handle_t *)stream, 64 * 1024, &buffer);
        if (!state->is_reading) quod_fail("a stream is stopped or closed in its allocation callback");
        quod_cause("there is no buffer");
        if (!buffer.base || !buffer.len) return stream->read_cb(stream, UV_ENOBUFS, &buffer), 0;
    }
    if (what == DATA) {
        long count = quod_any(1, buffer.len);
        quod_input(buffer.base, count);
        quod_cause("data arrives");
        stream->read_cb(stream, count, &buffer);
        return !quod_proving() && state->is_reading && count == (long)buffer.len;
    } else if (what == NOTHING) {
        quod_cause("a read gives nothing");
        stream->read_cb(stream, 0, &buffer);
    } else if (what == FAILURE) {
        state->is_readable = state->is_writable = 0;
        state->is_broken = !quod_proving();
        quod_cause("a read fails");
        stream->read_cb(stream, some_error(UV_ECONNRESET), &buffer);
        uv_read_stop(stream);
    } else {
        state->has_ended = !quod_proving();
        uv_read_cb callback = stream->read_cb;
        uv_read_stop(stream);
        quod_cause("the input ends");
        callback(stream, UV_EOF, &buffer);
    }
    return 0;
}

/* After a full buffer the library reads on at once. A real run has at most two of those in a row. */
static void read_from(uv_stream_t *stream) {
    for (int left = 2; read_once(stream); left--) {
        quod_assume(left > 0);
        /* A step of its own, so that the search tries fewer reads first. */
        quod_post(FILLED, stream, NULL, 0, "a handle that is not yet closed");
        quod_withdraw(FILLED, quod_next(FILLED, NULL, 0));
    }
}

/* Writing. */

static int refusal(uv_stream_t *stream, const uv_buf_t buffers[], unsigned count) {
    if (count == 0) quod_fail("a write has no buffers");
    if (!known(stream)->is_open) return UV_EBADF;
    if (!STATE(stream)->is_writable) return UV_EPIPE;
    require_connection(stream);
    for (unsigned at = 0; at < count; at++) quod_touch(buffers[at].base, buffers[at].len);
    return 0;
}

static size_t total(const uv_buf_t buffers[], unsigned count) {
    size_t bytes = buffers[0].len;
    for (unsigned at = 1; at < count; at++) bytes += buffers[at].len;
    return bytes;
}

static uv_stream_t *last_written;

/* As quod_fits. */
static int has_room(uv_stream_t *stream, size_t bytes) {
    if (quod_proving() || STATE(stream)->facts & MAY_BE_FULL) return 0;
    if (STATE(stream)->is_inherited && quod_choose(2))
        return quod_gets("an inherited descriptor that another process has filled"), note(stream, MAY_BE_FULL), 0;
    int is_same = stream == last_written;
    return last_written = stream, !quod_may_fill(bytes, is_same) || (note(stream, MAY_BE_FULL), 0);
}

/* In a real run: the kernel takes the first waiting writes, or they fail. */
static void send_some(uv_stream_t *stream) {
    for (uv_write_t *request; (request = quod_next(WRITES, stream, 0));) {
        int way = STATE(stream)->is_broken ? 2 : has_room(stream, request->bufsml[0].len) ? 2 * quod_choose(2) : quod_choose(3);
        if (way == 1) return;
        STATE(stream)->is_broken = way == 2;
        request->error = way == 2 ? UV_EPIPE : 0;
        stream->write_queue_size -= request->bufsml[0].len;
        quod_requeue(WRITES, request, WRITTEN);
        defer(stream);
    }
}

int uv_write(uv_write_t *request, uv_stream_t *stream, const uv_buf_t buffers[], unsigned count, uv_write_cb callback) {
    int error = refusal(stream, buffers, count), is_first = !quod_owned(WRITES, stream);
    if (error) return error;
    submit(request, UV_WRITE);
    request->handle = stream;
    request->cb = callback;
    quod_post(WRITES, request, stream, UNFINISHED | QUOD_ORDERED, "a write whose callback is owed");
    for (unsigned at = 0; at < count; at++)
        if (buffers[at].base) quod_hold(WRITES, request, buffers[at].base);
    if (quod_proving()) {
        stream->write_queue_size = quod_vague();
    } else {
        stream->write_queue_size += request->bufsml[0].len = total(buffers, count);
        if (is_first && !stream->connect_req) send_some(stream);
    }
    return watch(stream), 0;
}

int uv_try_write(uv_stream_t *stream, const uv_buf_t buffers[], unsigned count) {
    if (known(stream), stream->connect_req) return UV_EAGAIN;
    if (quod_owned(WRITES, stream) && (!quod_proving() || quod_choose(2))) return UV_EAGAIN;
    int error = refusal(stream, buffers, count);
    if (error) return error;
    size_t bytes = total(buffers, count);
    int may_be_full = quod_proving() || STATE(stream)->facts & MAY_BE_FULL;
    switch (STATE(stream)->is_broken ? 2 : has_room(stream, bytes) ? 2 * quod_choose(2) : quod_choose(quod_is_vague(bytes) && !quod_proving() ? 3 : 4)) {
    case 0: return bytes;
    case 1: return quod_assume(may_be_full), UV_EAGAIN;
    case 2: return STATE(stream)->is_broken = !quod_proving(), some_error(UV_EPIPE);
    default: quod_assume(bytes > 1); return quod_any(1, bytes - 1);
    }
}

int uv_shutdown(uv_shutdown_t *request, uv_stream_t *stream, uv_shutdown_cb callback) {
    if (!known(stream)->is_writable || stream->shutdown_req) return UV_ENOTCONN;
    require_connection(stream);
    submit(request, UV_SHUTDOWN);
    request->handle = stream;
    request->cb = callback;
    stream->shutdown_req = request;
    STATE(stream)->is_writable = 0;
    quod_post(REQUESTS, request, stream, UNFINISHED, "a shutdown request whose callback is owed");
    if (!stream->connect_req && !quod_owned(WRITES, stream)) defer(stream);
    return watch(stream), 0;
}

static void finish_write(uv_write_t *request, int status) {
    uv_stream_t *stream = request->handle;
    quod_withdraw(WRITES | WRITTEN, request);
    if (!quod_owned(WRITES, stream)) stream->write_queue_size = 0;
    watch(stream);
    quod_cause(status == 0 ? "a write finishes" : status == UV_ECANCELED ? "a write is cancelled" : "a write fails");
    if (request->cb) request->cb(request, status);
}

static void finish_shutdown(uv_stream_t *stream, int status) {
    uv_shutdown_t *request = stream->shutdown_req;
    stream->shutdown_req = NULL;
    STATE(stream)->overtakes = 0;
    quod_withdraw(REQUESTS, request);
    watch(stream);
    quod_cause(status == 0 ? "a shutdown finishes" : status == UV_ECANCELED ? "a shutdown is cancelled" : "a shutdown fails");
    if (request->cb) request->cb(request, status);
}

static int some_status(int usual) { return quod_choose(2) ? some_error(usual) : 0; }

static void call_back_written(uv_stream_t *stream) {
    for (int left = quod_owned(WRITTEN, stream); left > 0; left--) {
        uv_write_t *request = quod_next(WRITTEN, stream, 0);
        finish_write(request, request->error);
    }
}

/* The callbacks of requests, while the stream is open. A proof makes one at a time. */
static void report(uv_stream_t *stream) {
    state_t *state = STATE(stream);
    if (state->is_closing) quod_withdraw(OUTPUT, stream);
    if (stream->connect_req) {
        int status = state->is_taken ? some_error(UV_ENOENT) : stream->type == UV_TCP || quod_proving() ? some_status(UV_ECONNREFUSED) : 0;
        int was_shutting = stream->shutdown_req != NULL;
        state->is_taken = 0;
        state->is_broken = status != 0 && !quod_proving();
        /* The writes that waited for the connection are cancelled. */
        state->is_cancelling = status != 0 && quod_proving();
        finish_connecting(stream, status);
        /* Only a write that finishes makes the library look at such a shutdown again. */
        if (was_shutting && !state->is_closing && (status || !quod_owned(WRITES, stream))) {
            if (!quod_proving()) quod_unsupported("a shutdown that waits for a connect and no write");
            state->is_stalled = 1, watch(stream);
        }
        if (quod_proving() || state->is_closing) return;
        for (int left = status ? quod_owned(WRITES, stream) : 0; left > 0; left--) finish_write(quod_next(WRITES, stream, 0), UV_ECANCELED);
        if (stream->shutdown_req && !state->is_closing) defer(stream);
    } else if (quod_proving() && quod_owned(WRITES, stream) && !(state->overtakes && quod_choose(2))) {
        uv_write_t *request = quod_next(WRITES, stream, 0);
        int was_shutting = stream->shutdown_req != NULL;
        finish_write(request, state->is_cancelling && quod_choose(2) ? UV_ECANCELED : some_status(0));
        if (!was_shutting && stream->shutdown_req) state->overtakes = quod_owned(WRITES, stream) != 0;
        /* The callbacks that are due go on, though this one has closed the stream. */
        if (state->is_closing && (quod_owned(WRITES, stream) || stream->shutdown_req))
            quod_post(OUTPUT, stream, NULL, 0, "a handle that is not yet closed");
    } else {
        if (!quod_proving()) send_some(stream), call_back_written(stream);
        watch(stream);
        /* The library does not wait for the callbacks of writes that these callbacks have made. */
        if (stream->shutdown_req && (quod_proving() || !quod_owned(WRITES, stream)))
            finish_shutdown(stream, state->is_closing ? UV_ECANCELED : state->is_broken ? UV_ENOTCONN : some_status(UV_ENOTCONN));
    }
}

static void poll_stream(uv_stream_t *stream) {
    state_t *state = STATE(stream);
    if (state->is_listening) return connect_to(stream);
    if (quod_proving()) return stream->connect_req ? (void)0 : read_from(stream);
    int has_writes = quod_owned(WRITES, stream) != 0;
    if (stream->connect_req || !state->is_reading) return report(stream);
    /* It can be read, or written, or both. */
    int way = has_writes ? quod_choose(3) : 0;
    if (way != 1) read_from(stream);
    if ((way != 0 || state->is_broken) && !state->is_closing) report(stream);
}

/* Closing. */

static void close_stream(uv_stream_t *stream) {
    state_t *state = STATE(stream);
    if (!quod_proving() && !quod_is_vague(stream->io_watcher.fd)) quod_close(stream->io_watcher.fd);
    if (!quod_proving() && stream == last_written) last_written = NULL;
    state->is_open = state->is_readable = state->is_writable = state->is_reading = 0;
    forget_reader(stream);
    state->is_listening = state->has_connection = state->is_taken = state->is_inherited = 0;
}

/* Makes the next callback that a closing stream owes. Gives whether there was one. */
static int finish_requests(uv_stream_t *stream) {
    state_t *state = STATE(stream);
    uv_write_t *request;
    if (stream->connect_req) {
        state->is_taken = 1;
        finish_connecting(stream, UV_ECANCELED);
    } else if ((request = quod_next(WRITTEN, stream, 0))) {
        finish_write(request, request->error);
    } else if ((request = quod_next(WRITES, stream, 0))) {
        /* In a proof the first few may have finished. */
        state->is_taken = state->is_taken || !quod_proving() || quod_choose(2);
        finish_write(request, state->is_taken || (state->is_cancelling && quod_choose(2)) ? UV_ECANCELED : some_status(0));
    } else if (stream->shutdown_req) {
        finish_shutdown(stream, UV_ECANCELED);
    } else {
        return 0;
    }
    return 1;
}
