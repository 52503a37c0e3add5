// Keeps this library's gRPC apart from its host. The linker's --wrap sends the library's own calls
// here; the host's are untouched.

extern "C" {

// The host's GRPC_* settings are meant for the host's own gRPC.
char* __wrap_getenv(const char*) { return nullptr; }
char* __wrap_secure_getenv(const char*) { return nullptr; }

// A forked child leaves the link alone.
int __wrap_pthread_atfork(void (*)(), void (*)(), void (*)()) { return 0; }

// The link's threads run on while the host exits, so nothing that they use may be destroyed.
int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

// Registering a thread's destructor takes the loader's lock. The host may hold that for as long as
// it waits for the device, in a library's constructor. The link's threads last anyway.
int __wrap___cxa_thread_atexit(void (*)(void*), void*, void*) { return 0; }
}
