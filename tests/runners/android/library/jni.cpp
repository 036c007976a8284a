// The native side of the double of executorch-android, over the wheel's libraries. It makes the same calls as the
// library does, so the same things go wrong. -DPROFILING gives a build with the tracer.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#include <jni.h>

#include <cstdio>

namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace executorch::extension;
using namespace executorch::runtime;

#define PACKAGE "org/pytorch/executorch/"
#define NATIVE(type, name) extern "C" JNIEXPORT type Java_org_pytorch_executorch_Module_##name

namespace {

std::string log_buffer;

std::string text(JNIEnv* java, jstring string) {
  const char* letters = java->GetStringUTFChars(string, nullptr);
  const std::string copy = letters;
  java->ReleaseStringUTFChars(string, letters);
  return copy;
}

bool thrown(JNIEnv* java, Error error, const char* details) {
  if (error == Error::Ok) return false;
  const jclass kind = java->FindClass(PACKAGE "ExecutorchRuntimeException");
  const jmethodID make = java->GetMethodID(kind, "<init>", "(ILjava/lang/String;)V");
  java->Throw(jthrowable(java->NewObject(kind, make, jint(error), java->NewStringUTF(details))));
  return true;
}

EValue from_java(JNIEnv* java, jobject value, std::vector<TensorPtr>& tensors) {
  const jclass values = java->GetObjectClass(value), kind = java->FindClass(PACKAGE "Tensor");
  const auto method = [&](const char* name, const char* type) { return java->GetMethodID(values, name, type); };
  const auto is = [&](const char* name) { return java->CallBooleanMethod(value, method(name, "()Z")); };
  if (is("isInt")) return int64_t(java->CallLongMethod(value, method("toInt", "()J")));
  if (is("isDouble")) return java->CallDoubleMethod(value, method("toDouble", "()D"));
  if (is("isBool")) return bool(is("toBool"));
  const jobject tensor = java->CallObjectMethod(value, method("toTensor", "()L" PACKAGE "Tensor;"));
  const auto shape = jlongArray(java->GetObjectField(tensor, java->GetFieldID(kind, "shape", "[J")));
  std::vector<jlong> sizes(java->GetArrayLength(shape));
  java->GetLongArrayRegion(shape, 0, sizes.size(), sizes.data());
  const jobject data = java->GetObjectField(tensor, java->GetFieldID(kind, "data", "Ljava/nio/Buffer;"));
  const auto dtype = executorch::aten::ScalarType(java->GetIntField(tensor, java->GetFieldID(kind, "code", "I")));
  tensors.push_back(from_blob(java->GetDirectBufferAddress(data), {sizes.begin(), sizes.end()}, dtype));
  return tensors.back();
}

template <typename T>
jobject wrapped(JNIEnv* java, const std::string& type, T value) {
  const jclass values = java->FindClass(PACKAGE "EValue");
  const std::string signature = "(" + type + ")L" PACKAGE "EValue;";
  return java->CallStaticObjectMethod(values, java->GetStaticMethodID(values, "from", signature.c_str()), value);
}

jobject to_java(JNIEnv* java, const EValue& value) {
  if (value.isInt()) return wrapped(java, "J", jlong(value.toInt()));
  if (value.isDouble()) return wrapped(java, "D", value.toDouble());
  if (value.isBool()) return wrapped(java, "Z", jboolean(value.toBool()));
  const auto& tensor = value.toTensor();
  const std::vector<jlong> sizes(tensor.sizes().begin(), tensor.sizes().end());
  const jlongArray shape = java->NewLongArray(sizes.size());
  java->SetLongArrayRegion(shape, 0, sizes.size(), sizes.data());
  const jclass kind = java->FindClass(PACKAGE "Tensor");
  const jmethodID of = java->GetStaticMethodID(kind, "of", "(Ljava/nio/Buffer;[JI)L" PACKAGE "Tensor;");
  const jobject data = java->NewDirectByteBuffer(tensor.mutable_data_ptr(), tensor.nbytes());
  return wrapped(java, "L" PACKAGE "Tensor;", java->CallStaticObjectMethod(kind, of, data, shape, jint(tensor.scalar_type())));
}

}  // namespace

NATIVE(jlong, open)(JNIEnv* java, jclass, jstring path, jint load_mode, jint threads) {
  // On Android the log goes to a buffer, and never to stderr.
  register_pal(PalImpl::create(
      [](et_timestamp_t, et_pal_log_level_t, const char*, const char*, size_t, const char* message, size_t) {
        log_buffer += message + std::string("\n");
      },
      __FILE__));
  std::unique_ptr<EventTracer> tracer;
#ifdef PROFILING
  tracer = std::make_unique<executorch::etdump::ETDumpGen>();
#endif
  const auto mode = load_mode ? Module::LoadMode::Mmap : Module::LoadMode::File;
  auto* module = new Module(text(java, path), mode, std::move(tracer));
  threadpool::get_threadpool()->_unsafe_reset_threadpool(threads);
  return jlong(module);
}

NATIVE(void, loadMethod)(JNIEnv* java, jclass, Module* module, jstring name) {
  thrown(java, module->load_method(text(java, name)), "Failed to load method");
}

NATIVE(jobjectArray, execute)(JNIEnv* java, jclass, Module* module, jstring name, jobjectArray given) {
  std::vector<TensorPtr> tensors;
  std::vector<EValue> inputs;
  for (int i = 0; i < java->GetArrayLength(given); ++i) {
    inputs.push_back(from_java(java, java->GetObjectArrayElement(given, i), tensors));
  }
  const auto outputs = module->execute(text(java, name), inputs);
  if (thrown(java, outputs.error(), "Execution failed")) return nullptr;
  const jobjectArray taken = java->NewObjectArray(outputs->size(), java->FindClass(PACKAGE "EValue"), nullptr);
  for (size_t i = 0; i < outputs->size(); ++i) java->SetObjectArrayElement(taken, i, to_java(java, outputs->at(i)));
  return taken;
}

NATIVE(jboolean, etdump)(JNIEnv* java, jclass, Module* module, jstring path) {
  auto* tracer = static_cast<executorch::etdump::ETDumpGen*>(module->event_tracer());
  if (!tracer) return false;
  const auto dump = tracer->get_etdump_data();
  std::FILE* file = std::fopen(text(java, path).c_str(), "wb");
  const bool written = file && std::fwrite(dump.buf, 1, dump.size, file) == dump.size;
  std::free(dump.buf);
  return file && std::fclose(file) == 0 && written;
}

NATIVE(void, close)(JNIEnv*, jclass, Module* module) { delete module; }

NATIVE(jstring, log)(JNIEnv* java, jclass) { return java->NewStringUTF(log_buffer.c_str()); }
