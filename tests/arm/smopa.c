// Exits 0 if the CPU gets SMOPA right: the outer product of int8 vectors that KleidiAI's SME kernels are built on.
#include <stdint.h>

int main(void) {
  static int8_t left[256], right[256];
  static int32_t tile[64 * 64];
  long side;
  for (int i = 0; i < 256; ++i) left[i] = (int8_t)(7 * i - 100), right[i] = (int8_t)(50 - 3 * i);
  __asm__ volatile(
      ".arch armv9-a+sme\n"
      "smstart\n"
      "ptrue p0.b\n"
      "cntw %[side]\n"
      "zero {za}\n"
      "ld1b z0.b, p0/z, [%[left]]\n"
      "ld1b z1.b, p0/z, [%[right]]\n"
      "smopa za0.s, p0/m, p0/m, z0.b, z1.b\n"
      "mov w12, 0\n"
      "mov x9, %[tile]\n"
      "1: st1w {za0h.s[w12, 0]}, p0, [x9]\n"
      "addvl x9, x9, 1\n"
      "add w12, w12, 1\n"
      "cmp x12, %[side]\n"
      "b.lt 1b\n"
      "smstop"
      : [side] "=&r"(side)
      : [left] "r"(left), [right] "r"(right), [tile] "r"(tile)
      : "x9", "x12", "memory", "cc");  // It clears the vector registers too, which hold nothing here.
  for (long place = 0; place < side * side; ++place) {
    int32_t sum = 0;
    for (int k = 0; k < 4; ++k) sum += left[place / side * 4 + k] * right[place % side * 4 + k];
    if (sum != tile[place]) return 1;
  }
  return 0;
}
