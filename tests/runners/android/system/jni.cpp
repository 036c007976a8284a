#include <jni.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>

#define NATIVE(type, name) extern "C" JNIEXPORT type Java_android_system_Os_##name

static jfieldID field(JNIEnv* java) { return java->GetFieldID(java->FindClass("java/io/FileDescriptor"), "fd", "I"); }
static int number(JNIEnv* java, jobject descriptor) { return java->GetIntField(descriptor, field(java)); }

static jobject descriptor(JNIEnv* java, int number) {
  const jclass kind = java->FindClass("java/io/FileDescriptor");
  const jobject made = java->NewObject(kind, java->GetMethodID(kind, "<init>", "()V"));
  java->SetIntField(made, field(java), number);
  return made;
}

NATIVE(jint, prctl)(JNIEnv*, jclass, jint option, jlong a, jlong b, jlong c, jlong d) { return prctl(option, a, b, c, d); }
NATIVE(jobject, dup)(JNIEnv* java, jclass, jobject old) { return descriptor(java, dup(number(java, old))); }
NATIVE(jobject, dup2)(JNIEnv* java, jclass, jobject old, jint to) { return descriptor(java, dup2(number(java, old), to)); }

NATIVE(void, setenv)(JNIEnv* java, jclass, jstring name, jstring value, jboolean overwrite) {
  setenv(java->GetStringUTFChars(name, nullptr), java->GetStringUTFChars(value, nullptr), overwrite);
}

NATIVE(jobject, listen)(JNIEnv* java, jclass, jstring name) {
  sockaddr_un address{AF_UNIX, {}};
  std::strncpy(address.sun_path + 1, java->GetStringUTFChars(name, nullptr), sizeof address.sun_path - 2);
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  bind(server, reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + std::strlen(address.sun_path + 1));
  listen(server, 4);
  return descriptor(java, server);
}

NATIVE(jobject, accept)(JNIEnv* java, jclass, jobject server) {
  return descriptor(java, accept(number(java, server), nullptr, nullptr));
}
