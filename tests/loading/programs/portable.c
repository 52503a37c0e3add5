// A C program for any C library. It uses what the interposer hooks, and prints what it learns. Its
// argument is this same file built as a library, with -DLIBRARY.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LIBRARY

// It stands in for a driver: weir exports this name too.
int clFinish(void* queue) { return queue != NULL ? 41 : 42; }

// RTLD_NEXT is relative to the caller, so it must not find this function itself.
int FindsItselfNext(void) { return dlsym(RTLD_NEXT, "FindsItselfNext") != NULL; }

// This call goes through the symbol, and so through weir's export.
int CallsBySymbol(void) { return clFinish(NULL); }

#else

static void Look(const char* how, void* handle, const char* name) {
  dlerror();
  const void* found = dlsym(handle, name);
  printf("%s %s: %s, %s\n", how, name, found != NULL ? "found" : "missing",
         dlerror() != NULL ? "an error" : "no error");
}

static void* UseIoctl(void* who) {
  int ends[2];
  int waiting = 0;
  if (pipe(ends) != 0 || write(ends[1], "abc", 3) != 3) return NULL;
  const int result = ioctl(ends[0], FIONREAD, &waiting);
  // The letter of NVIDIA's requests, which weir looks at.
  const int refused = ioctl(ends[0], _IOWR('F', 0x2a, int), &waiting);
  printf("%s: %d, %d bytes; %d, errno %d\n", (const char*)who, result, waiting, refused, errno);
  return NULL;
}

static void UseLibrary(const char* path) {
  Look("default", RTLD_DEFAULT, "clFinish");
  Look("default", RTLD_DEFAULT, "cuLaunchKernel");
  Look("next", RTLD_NEXT, "puts");
  Look("next", RTLD_NEXT, "nothing");
  void* library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  Look("default", RTLD_DEFAULT, "clFinish");
  Look("library", library, "clFlush");
  printf("by dlsym: %d\n", ((int (*)(void*))dlsym(library, "clFinish"))(library));
  printf("by symbol: %d\n", ((int (*)(void))dlsym(library, "CallsBySymbol"))());
  printf("finds itself next: %d\n", ((int (*)(void))dlsym(library, "FindsItselfNext"))());
}

int main(int count, char** arguments) {
  setvbuf(stdout, NULL, _IONBF, 0);
  if (count > 1) UseLibrary(arguments[1]);
  UseIoctl("main");
  pthread_t thread;
  pthread_create(&thread, NULL, UseIoctl, "thread");
  pthread_join(thread, NULL);
  if (fork() == 0) return UseIoctl("child") != NULL;
  wait(NULL);
  puts("done");
  // The test looks at the process meanwhile.
  return getchar() == EOF ? 7 : 0;
}

#endif
