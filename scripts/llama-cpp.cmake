# Shortens the compile of llama-cpp-python, which is a source package. scripts/setup has llama.cpp's build read this.

# Only llama.cpp's own programs use this library, and the package would otherwise force it on.
set(LLAMA_BUILD_COMMON OFF)

# libllama only builds graphs. The time of a model goes to ggml's kernels, which stay fully optimised.
cmake_language(DEFER CALL target_compile_options llama PRIVATE -O1)
