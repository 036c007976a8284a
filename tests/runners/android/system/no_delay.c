// Preloaded into adbd and the adb server. TCP would hold most of their small packets back for 40 ms, and USB doesn't.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

int socket(int family, int type, int protocol) {
  const int made = syscall(SYS_socket, family, type, protocol), on = 1;
  if (made >= 0 && (family == AF_INET || family == AF_INET6)) setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}
