/* Buffers, as a length with no contents. */

struct evbuffer {
    size_t length;
    struct bufferevent *owner;
    /* A copy of its bytes that evbuffer_pullup has given. */
    unsigned char *pulled;
    /* In a real run: it has changed since, so where its bytes now are is not known. */
    char may_have_moved;
    char has_data;
    /* Something other than the peer has chosen its bytes, or the program has seen them. So they are vague. */
    char is_seen;
    char has_no_line;
    /* In a real run: its first bytes are known to have no line's end. */
    char is_searched;
    /* Its bufferevent has a new descriptor, which has not yet filled or drained it. */
    char is_thawed;
};

static struct evbuffer *usable(const struct evbuffer *buffer);

/* Only the socket adds to a bufferevent's input, and only it takes from its output. */
static int is_end_frozen(struct evbuffer *buffer) { return usable(buffer)->owner && buffer == buffer->owner->input && !buffer->is_thawed; }
static int is_start_frozen(struct evbuffer *buffer) { return usable(buffer)->owner && buffer == buffer->owner->output && !buffer->is_thawed; }

struct evbuffer *evbuffer_new(void) { return calloc(1, sizeof(struct evbuffer)); }

void evbuffer_free(struct evbuffer *buffer) {
    if (!quod_is_vague((long)buffer) && buffer->owner) quod_fail("the buffer of a bufferevent is freed");
    free(buffer->pulled), free(buffer);
}

size_t evbuffer_get_length(const struct evbuffer *buffer) { return usable(buffer)->has_data ? buffer->length : 0; }

/* What evbuffer_pullup gave is gone. That is sure only once the buffer is empty, but a proof allows it at any change. */
static void unpin(struct evbuffer *buffer) { free(buffer->pulled), buffer->pulled = NULL, buffer->may_have_moved = 0; }

/* To make room may move its bytes. */
static void may_move(struct evbuffer *buffer) {
    if (usable(buffer), quod_proving()) unpin(buffer);
    else buffer->may_have_moved |= buffer->pulled != NULL;
}

int evbuffer_expand(struct evbuffer *buffer, size_t size) { return may_move(buffer), 0; }

/* By at least one byte. */
static void grow(struct evbuffer *buffer, size_t size, int is_input) {
    quod_assuming("no buffer holds a gigabyte");
    buffer->length = quod_proving() ? quod_any(1, MOST_BYTES) : buffer->has_data ? buffer->length + size : size;
    buffer->has_data = 1;
    buffer->has_no_line = 0;
    buffer->is_seen |= !is_input && !quod_proving();
    changed(buffer, 1);
}

static void clear(struct evbuffer *buffer) {
    unpin(buffer);
    buffer->length = buffer->has_data = buffer->is_seen = buffer->has_no_line = buffer->is_searched = 0;
    changed(buffer, 0);
}

static size_t available(struct evbuffer *buffer, size_t size) {
    return !usable(buffer)->has_data ? 0 : size < buffer->length ? size : buffer->length;
}

/* Gives how many bytes have gone. */
static size_t shrink(struct evbuffer *buffer, size_t size) {
    if (!usable(buffer)->has_data) return 0;
    size_t length = buffer->length;
    if (size >= length) return clear(buffer), length;
    buffer->length = length - size;
    if (quod_proving()) quod_assume((long)buffer->length > 0);
    return changed(buffer, 0), size;
}

/* Whether the peer can still choose each of its bytes. */
static int is_fresh(const struct evbuffer *buffer) { return !buffer->is_seen && !buffer->is_searched; }

static void fill(struct evbuffer *buffer, void *to, size_t size) {
    if (size && !is_fresh(buffer)) quod_scramble(to, size);
    else if (size) quod_input(to, size);
}

static int add(struct evbuffer *buffer, const void *from, size_t size) {
    quod_touch(from, size);
    if (usable(buffer), size) grow(buffer, size, 0);
    return 0;
}

int evbuffer_add(struct evbuffer *buffer, const void *from, size_t size) { return is_end_frozen(buffer) ? -1 : add(buffer, from, size); }
int evbuffer_prepend(struct evbuffer *buffer, const void *from, size_t size) { return is_start_frozen(buffer) && size ? -1 : add(buffer, from, size); }

/* evbuffer_add_printf, given the length of the text and a number that it is at least. */
int quod_append(struct evbuffer *buffer, long size, long least) {
    if (is_end_frozen(buffer)) return -1;
    if (may_move(buffer), least || size) grow(buffer, size, 0);
    return size;
}

int evbuffer_drain(struct evbuffer *buffer, size_t size) { return is_start_frozen(buffer) && buffer->has_data ? -1 : (shrink(buffer, size), 0); }

int evbuffer_remove(struct evbuffer *buffer, void *to, size_t size) {
    if (is_start_frozen(buffer) && buffer->has_data && size) return -1;
    struct evbuffer before = *usable(buffer);
    size = shrink(buffer, size);
    return fill(&before, to, size), size;
}

static size_t copy_out(struct evbuffer *buffer, void *to, size_t size) {
    fill(buffer, to, size = available(buffer, size));
    buffer->is_seen |= buffer->has_data && !quod_proving();
    return size;
}

ev_ssize_t evbuffer_copyout(struct evbuffer *buffer, void *to, size_t size) {
    return is_start_frozen(buffer) && buffer->has_data && size ? -1 : copy_out(buffer, to, size);
}

unsigned char *evbuffer_pullup(struct evbuffer *buffer, ev_ssize_t size) {
    size_t length = evbuffer_get_length(buffer), wanted = size < 0 ? length : (size_t)size;
    if (wanted == 0 || wanted > length) return NULL;
    /* The program may write there. */
    if (quod_proving()) unpin(buffer), buffer->has_no_line = 0;
    if (buffer->may_have_moved) quod_unsupported("pulling a buffer up again after it has changed");
    if (buffer->pulled) return buffer->pulled;
    buffer->pulled = quod_lend(malloc(length));
    return copy_out(buffer, buffer->pulled, length), buffer->pulled;
}

static int move_all(struct evbuffer *to, struct evbuffer *from, int is_frozen) {
    struct evbuffer moved = *usable(from);
    if (to == from || !moved.has_data) return 0;
    if (is_frozen || is_start_frozen(from)) return -1;
    if (!quod_proving()) from->pulled = NULL;
    clear(from), grow(to, moved.length, is_fresh(&moved));
    return 0;
}

int evbuffer_add_buffer(struct evbuffer *to, struct evbuffer *from) { return move_all(to, from, is_end_frozen(to)); }
int evbuffer_prepend_buffer(struct evbuffer *to, struct evbuffer *from) { return move_all(to, from, is_start_frozen(to)); }

int evbuffer_remove_buffer(struct evbuffer *from, struct evbuffer *to, size_t size) {
    int is_input = is_fresh(usable(from));
    if ((is_end_frozen(to) || is_start_frozen(from)) && to != from && size) return -1;
    if (!quod_proving()) may_move(from), from->pulled = NULL;
    if (to != from && (size = shrink(from, size))) return grow(to, size, is_input), size;
    return 0;
}

/* In a real run a line has one of a few lengths. It may hold a zero, so a string in it can have any length up to that. */
char *evbuffer_readln(struct evbuffer *buffer, size_t *length, enum evbuffer_eol_style style) {
    static const size_t lengths[] = {32, 1, 0};
    if (style > EVBUFFER_EOL_NUL) quod_unsupported("this style of a line's end");
    if (length) *length = 0;
    if (is_start_frozen(buffer) || !buffer->has_data || buffer->has_no_line == 1 + (char)style) return NULL;
    if (buffer->is_seen) quod_unsupported("reading a line from bytes that the program has seen or added");
    if (buffer->has_no_line && !quod_proving()) quod_unsupported("looking for a line's end in two styles");
    /* The program can still write a line's end into what it has pulled up. */
    if (quod_choose(2)) return buffer->has_no_line = buffer->pulled ? 0 : 1 + style, buffer->is_searched = !quod_proving(), NULL;
    size_t size = quod_proving() ? quod_any(0, MOST_BYTES) : lengths[quod_choose(3)];
    char *line = malloc(size + 1);
    if (quod_proving()) {
        quod_scramble(line, size + 1);
        if (quod_choose(2)) clear(buffer);
        else quod_assume(buffer->length > 1), buffer->length = quod_any(1, buffer->length - 1), changed(buffer, 0);
    } else {
        size_t whole = size + (style == EVBUFFER_EOL_CRLF_STRICT ? 2 : 1);
        /* A second line can follow, unless its bytes were searched, or may be a part of the first line's end. */
        int may_go_on = !buffer->is_searched && style != EVBUFFER_EOL_ANY;
        quod_assume(buffer->length == whole || (may_go_on && buffer->length == 2 * whole));
        if (style == EVBUFFER_EOL_NUL) quod_scramble(line, size);
        else quod_input_line(line, size);
        line[size] = 0;
        shrink(buffer, whole);
    }
    if (length) *length = size;
    return line;
}

int evbuffer_read(struct evbuffer *buffer, evutil_socket_t socket, int most) {
    enum { USUAL = 4096 };
    if (is_end_frozen(buffer)) return -1;
    if (!quod_proving() && most == 0) quod_unsupported("reading no bytes");
    int outcome = (may_move(buffer), quod_try_read(socket));
    if (outcome != GETS_DATA) return outcome;
    int count = quod_any(1, most < 0 || most > USUAL ? USUAL : most);
    return grow(buffer, count, 1), count;
}

int evbuffer_write(struct evbuffer *buffer, evutil_socket_t socket) {
    if (is_start_frozen(buffer) || !buffer->has_data) return -1;
    size_t length = buffer->length;
    int outcome = quod_try_write(socket, length);
    if (outcome != PUTS_PART) return outcome == PUTS_ALL ? clear(buffer), length : -1;
    if (!quod_proving()) return shrink(buffer, length - 1);
    buffer->length = quod_any(1, MOST_BYTES);
    return changed(buffer, 0), quod_any(1, MOST_BYTES);
}
