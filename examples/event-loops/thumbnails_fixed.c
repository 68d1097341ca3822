/* Shrinks two pictures in the thread pool. Each worker tells the loop when it has made progress. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static uv_async_t *progress;
static uv_work_t pictures[2];

static void show(uv_async_t *handle) { puts("working"); }
static void release(uv_handle_t *handle) { free(handle); }

static void shrink(uv_work_t *picture) {
    uv_sleep(picture == &pictures[0] ? 10 : 300);
    uv_async_send(progress);
}

static void shrunk(uv_work_t *picture, int status) {
    static int finished;
    if (++finished == 2) uv_close((uv_handle_t *)progress, release);
}

int main(void) {
    uv_loop_t *loop = uv_default_loop();
    progress = malloc(sizeof *progress);
    uv_async_init(loop, progress, show);
    for (int i = 0; i < 2; i++) uv_queue_work(loop, &pictures[i], shrink, shrunk);
    return uv_run(loop, UV_RUN_DEFAULT);
}
