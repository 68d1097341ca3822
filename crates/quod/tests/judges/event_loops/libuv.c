#include <uv.h>

static uv_timer_t first, second, last;
static uv_idle_t idle;
static uv_prepare_t prepare;
static uv_check_t check;
static uv_async_t async;
static uv_pipe_t stream;
static uv_work_t work;
static uv_write_t writes[3];
static uv_shutdown_t ending;
static int is_working, written, has_ended;

static long kind(long status) { return status > 0 ? 1 : status == 0 ? 0 : status == UV_ECANCELED ? 2 : status == UV_EOF ? 3 : 4; }
static void on_timer(uv_timer_t *timer) { timer == &last ? see(999), exit(0) : step(timer == &first ? 100 : 101); }
static void on_idle(uv_idle_t *handle) { step(102); }
static void on_prepare(uv_prepare_t *handle) { step(103); }
static void on_check(uv_check_t *handle) { step(104); }
static void on_async(uv_async_t *handle) { step(105); }
static void on_closed(uv_handle_t *handle) { step(200 + handle->type); }
static void run_work(uv_work_t *request) {}
static void on_worked(uv_work_t *request, int status) { step(110 + kind(status)); }
static void on_written(uv_write_t *request, int status) { step(300 + 10 * (request - writes) + kind(status)); }
static void on_ended(uv_shutdown_t *request, int status) { step(120 + kind(status)); }
static void lend(uv_handle_t *handle, size_t size, uv_buf_t *buffer) { *buffer = uv_buf_init(bytes, 64); }
static void on_read(uv_stream_t *handle, ssize_t count, const uv_buf_t *buffer) { step(130 + kind(count)); }

#define IS_OPEN(handle) !uv_is_closing((uv_handle_t *)&handle)
#define CLOSE(handle) if (IS_OPEN(handle)) uv_close((uv_handle_t *)&handle, on_closed)

static void call(int which) {
    uv_stream_t *socket = (uv_stream_t *)&stream;
    uv_buf_t buffer = uv_buf_init(bytes, which == 16 ? sizeof bytes : 1);
    switch (which) {
    case 0: return see(uv_timer_start(&first, on_timer, 0, 0));
    case 1: return see(uv_timer_start(&first, on_timer, 2, 1));
    case 2: return see(uv_timer_start(&second, on_timer, 2, 0));
    case 3: return see(uv_timer_again(&first));
    case 4: CLOSE(first); return;
    case 5: if (IS_OPEN(idle)) uv_idle_start(&idle, on_idle); return;
    case 6: CLOSE(idle); return;
    case 7: return see(uv_prepare_start(&prepare, on_prepare));
    case 8: return see(uv_check_start(&check, on_check));
    case 9: uv_check_stop(&check), uv_prepare_stop(&prepare); return;
    case 10: if (IS_OPEN(async)) uv_async_send(&async); return;
    case 11: CLOSE(async); return;
    case 12: if (!is_working) is_working = 1, see(uv_queue_work(uv_default_loop(), &work, run_work, on_worked)); return;
    case 13: if (is_working == 1) is_working = 2, see(uv_cancel((uv_req_t *)&work)); return;
    case 14: case 15: case 16: if (written < 3) see(uv_write(&writes[written++], socket, &buffer, 1, on_written)); return;
    case 17: if (!has_ended) has_ended = 1, see(uv_shutdown(&ending, socket, on_ended)); return;
    case 18: case 19: case 20: return see(uv_read_start(socket, lend, on_read));
    case 21: return see(uv_read_stop(socket));
    case 22: CLOSE(stream); return;
    case 23: return see(uv_is_active((uv_handle_t *)socket) + 2 * uv_is_readable(socket) + 4 * uv_is_writable(socket));
    case 24: return see(kind(uv_try_write(socket, &buffer, 1)));
    case 25: return uv_stop(uv_default_loop());
    case 26: return see(uv_is_active((uv_handle_t *)&first) + 2 * uv_loop_alive(uv_default_loop()));
    default: call_peer(which % 4);
    }
}

int main(void) {
    uv_loop_t *loop = uv_default_loop();
    connect_peer();
    uv_timer_init(loop, &first), uv_timer_init(loop, &second), uv_timer_init(loop, &last);
    uv_idle_init(loop, &idle), uv_prepare_init(loop, &prepare), uv_check_init(loop, &check);
    uv_async_init(loop, &async, on_async);
    uv_unref((uv_handle_t *)&async);
    uv_pipe_init(loop, &stream, 0);
    if (uv_pipe_open(&stream, ends[0]) != 0) return 1;
    uv_timer_start(&last, on_timer, 30, 0);
    uv_unref((uv_handle_t *)&last);
    step(0);
    step(400 + uv_run(loop, UV_RUN_ONCE));
    step(410 + uv_run(loop, UV_RUN_DEFAULT));
    see(420 + uv_run(loop, UV_RUN_NOWAIT));
    exit(0);
}
