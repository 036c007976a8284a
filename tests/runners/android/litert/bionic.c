// What LiteRT's Android library takes from Android's C library and glibc lacks, or has in another form.
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char __sF[3 * 152];  // Android's stdin, stdout and stderr.

static FILE* own(FILE* stream) { return (size_t)((char*)stream - __sF) < sizeof __sF ? stderr : stream; }

// The library's imports of these are renamed with a capital, or glibc's own would be found first.
int Vfprintf(FILE* stream, const char* format, va_list values) { return vfprintf(own(stream), format, values); }
int Fputc(int letter, FILE* stream) { return fputc(letter, own(stream)); }
int Fflush(FILE* stream) { return fflush(own(stream)); }
size_t Fwrite(const void* data, size_t size, size_t count, FILE* stream) { return fwrite(data, size, count, own(stream)); }
long Sysconf(int name) { return sysconf(name == 39 || name == 40 ? _SC_PAGESIZE : _SC_NPROCESSORS_ONLN); }

int Fprintf(FILE* stream, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int written = Vfprintf(stream, format, values);
  va_end(values);
  return written;
}

int* __errno(void) { return &errno; }
size_t __strlen_chk(const char* text, size_t) { return strlen(text); }
int __system_property_get(const char*, char* value) { return *value = 0; }
int __android_log_vprint(int, const char*, const char*, va_list) { return 0; }
void android_set_abort_message(const char*) {}
