/* Sends each client a long banner, and hangs up. */
#include <signal.h>
#include <stdlib.h>
#include <uv.h>

typedef struct {
    uv_tcp_t socket;
    uv_write_t greeting;
    char input[64];
} client_t;

static char banner[1 << 25];

static void release(uv_handle_t *socket) { free(socket); }

static void hang_up(uv_stream_t *socket) {
    uv_close((uv_handle_t *)socket, release);
}

static void on_greeted(uv_write_t *greeting, int status) { hang_up(greeting->handle); }

static void lend(uv_handle_t *socket, size_t wanted, uv_buf_t *buffer) {
    client_t *client = (client_t *)socket;
    *buffer = uv_buf_init(client->input, sizeof client->input);
}

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *buffer) {
    if (count < 0) hang_up(socket);
}

static void on_client(uv_stream_t *server, int status) {
    if (status < 0) return;
    client_t *client = malloc(sizeof *client);
    uv_stream_t *socket = (uv_stream_t *)&client->socket;
    uv_buf_t text = uv_buf_init(banner, sizeof banner);
    uv_tcp_init(server->loop, &client->socket);
    uv_accept(server, socket);
    uv_read_start(socket, lend, on_read);
    uv_write(&client->greeting, socket, &text, 1, on_greeted);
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
