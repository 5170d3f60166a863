#include "tests/driver/server.h"

#include "tests/support/support.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void answer(FILE *out, const char *root, const char *request) {
    char behaviour[16], name[256];
    if (sscanf(request, "GET /%15[^/]/%255s", behaviour, name) != 2 ||
        !file_exists(path_in(root, name))) {
        fputs("HTTP/1.0 404 Not Found\r\n\r\nno such file", out);
    } else if (strcmp(behaviour, "moved") == 0) {
        fprintf(out, "HTTP/1.0 302 Found\r\nLocation: /whole/%s\r\n\r\n", name);
    } else {
        size_t size;
        const char *bytes = read_bytes(path_in(root, name), &size);
        fprintf(out, "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n",
                strcmp(behaviour, "huge") == 0 ? (size_t)1 << 40 : size);
        fwrite(bytes, 1, strcmp(behaviour, "cut") == 0 ? size / 2 : size, out);
    }
}

static _Noreturn void serve(int listener, const char *root) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        FILE *in = fdopen(client, "r"), *out = fdopen(dup(client), "w");
        char request[512], header[512];
        if (fgets(request, sizeof request, in)) {
            while (fgets(header, sizeof header, in) && strcmp(header, "\r\n") != 0)
                continue;
            answer(out, root, request);
        }
        fclose(out);
        fclose(in);
    }
    _exit(1);
}

Server start_server(const char *root) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 8), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        serve(listener, root);
    close(listener);
    return (Server){pid, formatted("http://127.0.0.1:%d", ntohs(address.sin_port))};
}

void stop_server(Server server) {
    if (server.pid <= 0) // it never started, and 0 would mean the whole process group
        return;
    kill(server.pid, SIGKILL);
    waitpid(server.pid, NULL, 0);
}
