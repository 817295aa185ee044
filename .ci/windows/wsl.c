/* A stand-in wsl.exe for tests/it/windows_and_wsl.rs. In the directory STAND_IN_WSL it appends its arguments to `calls`,
 * and answers --list with `running`. Wine cannot give its pipes to a Linux program, so for any other call it
 * relays stdin and stdout to the loopback port in `port`, behind which the test runs the command. */
#include <winsock2.h>
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>

static SOCKET bridge;

static DWORD WINAPI relay_input(void *unused) {
    char buffer[4096];
    for (int len; (len = read(0, buffer, sizeof buffer)) > 0;) send(bridge, buffer, len, 0);
    exit(0);
}

int main(int argc, char **argv) {
    char buffer[4096];
    const char *directory = getenv("STAND_IN_WSL");
    if (argc < 2 || !directory || chdir(directory)) return 1;
    setmode(0, O_BINARY);
    setmode(1, O_BINARY);
    FILE *calls = fopen("calls", "ab");
    for (int i = 1; i < argc; i++) fprintf(calls, "%s%c", argv[i], i + 1 < argc ? ' ' : '\n');
    fclose(calls);
    if (!strcmp(argv[1], "--list")) return write(1, buffer, fread(buffer, 1, sizeof buffer, fopen("running", "rb"))) < 0;

    int port;
    WSADATA started;
    if (fscanf(fopen("port", "r"), "%d", &port) != 1 || WSAStartup(MAKEWORD(2, 2), &started)) return 1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    bridge = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(bridge, (struct sockaddr *)&address, sizeof address)) return 1;
    CreateThread(NULL, 0, relay_input, NULL, 0, NULL);
    for (int len; (len = recv(bridge, buffer, sizeof buffer, 0)) > 0;) write(1, buffer, len);
    ExitProcess(0);
}
