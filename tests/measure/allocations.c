// Preloaded into a runner, it appends each block's size, alignment and address to the file $ALLOCATIONS.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static int file = -1;

__attribute__((constructor)) static void start(void) { file = open(getenv("ALLOCATIONS"), O_WRONLY | O_APPEND); }

static void* noted(void* block, size_t size, size_t alignment) {
  const size_t entry[] = {size, alignment, (size_t)block};
  if (file >= 0 && write(file, entry, sizeof entry) < 0) abort();
  return block;
}

void* malloc(size_t size) { return noted(__libc_malloc(size), size, 0); }

int posix_memalign(void** block, size_t alignment, size_t size) {
  *block = noted(__libc_memalign(alignment, size), size, alignment);
  return !*block;
}

void* aligned_alloc(size_t alignment, size_t size) { return noted(__libc_memalign(alignment, size), size, alignment); }
