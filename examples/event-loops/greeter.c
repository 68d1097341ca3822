/* Greets each client after a short delay, and hangs up. */
#include <signal.h>
#include <stdlib.h>
#include <uv.h>

typedef struct {
    uv_tcp_t socket;
    uv_timer_t delay;
    char input[64];
} client_t;

static void release(uv_handle_t *delay) { free(delay->data); }

static void close_delay(uv_handle_t *socket) {
    client_t *client = socket->data;
    uv_close((uv_handle_t *)&client->delay, release);
}

static void hang_up(client_t *client) {
    uv_close((uv_handle_t *)&client->socket, close_delay);
}

static void greet(uv_timer_t *delay) {
    client_t *client = delay->data;
    uv_buf_t text = uv_buf_init("hello\n", 6);
    uv_try_write((uv_stream_t *)&client->socket, &text, 1);
    hang_up(client);
}

static void lend(uv_handle_t *socket, size_t wanted, uv_buf_t *buffer) {
    client_t *client = socket->data;
    *buffer = uv_buf_init(client->input, sizeof client->input);
}

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *buffer) {
    if (count < 0) hang_up(socket->data);
}

static void on_client(uv_stream_t *server, int status) {
    if (status < 0) return;
    client_t *client = malloc(sizeof *client);
    uv_tcp_init(server->loop, &client->socket);
    uv_timer_init(server->loop, &client->delay);
    client->socket.data = client->delay.data = client;
    uv_accept(server, (uv_stream_t *)&client->socket);
    uv_read_start((uv_stream_t *)&client->socket, lend, on_read);
    uv_timer_start(&client->delay, greet, 100, 0);
}

int main(int argc, char **argv) {
    uv_tcp_t server;
    struct sockaddr_in address;
    signal(SIGPIPE, SIG_IGN);
    uv_ip4_addr("127.0.0.1", argc > 1 ? atoi(argv[1]) : 7000, &address);
    uv_tcp_init(uv_default_loop(), &server);
    if (uv_tcp_bind(&server, (struct sockaddr *)&address, 0) != 0) return 2;
    if (uv_listen((uv_stream_t *)&server, 8, on_client) != 0) return 2;
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
