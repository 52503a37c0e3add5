/* Claims a class and opens a request, and ends the request at its first line of input. */

#include <stdio.h>
#include <weir.h>

int main(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* context = NULL;
  ((int (*)(int))dlsym(driver, "cuInit"))(0);
  ((int (*)(void**, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0);

  printf("%d %d\n", weir_set_term("class", "background"), weir_set_term("colour", "red"));
  fflush(stdout);
  const uint64_t request = weir_request_begin(20);
  getchar();
  weir_request_end(request);
  getchar();
  return 0;
}
