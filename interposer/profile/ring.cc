#include "interposer/profile/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace weir::profile {
namespace {

constexpr useconds_t kWaitForRoom = 500;

Ring* Map(int file) {
  void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return memory != MAP_FAILED ? static_cast<Ring*>(memory) : nullptr;
}

// Linux has memfd_create only since 3.17.
int CreateUnnamedFile() {
  const int file = memfd_create("weir-profile", MFD_CLOEXEC);
  if (file >= 0 || errno != ENOSYS) return file;
  char name[] = "/dev/shm/weir-profile-XXXXXX";
  const int named = mkostemp(name, O_CLOEXEC);
  if (named >= 0) unlink(name);
  return named;
}

void MakeRobust(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

}  // namespace

// The file has no name, so nothing is left behind however the reader ends.
Ring* Ring::Create(const Settings& settings, std::string& path) {
  const int file = CreateUnnamedFile();
  Ring* ring = file >= 0 && ftruncate(file, sizeof(Ring)) == 0 ? Map(file) : nullptr;
  if (ring == nullptr) return nullptr;
  ring->magic_ = kMagic;
  ring->settings_ = settings;
  MakeRobust(ring->reader_);
  MakeRobust(ring->writer_);
  pthread_mutex_lock(&ring->reader_);
  // Not getpid: /proc may be that of another pid namespace.
  std::error_code ignored;
  path =
      "/proc" / std::filesystem::read_symlink("/proc/self", ignored) / "fd" / std::to_string(file);
  return ring;
}

// Once the reader has gone, the path may name a file of some other process.
Ring* Ring::Open(const char* path) {
  struct stat found{};
  if (stat(path, &found) != 0 || found.st_size != sizeof(Ring)) return nullptr;
  const int file = ::open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  Ring* ring = Map(file);
  close(file);
  if (ring == nullptr || ring->magic_ == kMagic) return ring;
  munmap(ring, sizeof(Ring));
  return nullptr;
}

uint64_t Ring::Put(uint64_t at, std::string_view bytes) {
  const size_t first = bytes.copy(&bytes_[at % kCapacity], kCapacity - at % kCapacity);
  bytes.copy(bytes_.data(), kCapacity, first);
  return at + bytes.size();
}

void Ring::Get(uint64_t at, void* bytes, size_t size) const {
  const size_t first = std::min(size, kCapacity - at % kCapacity);
  std::memcpy(bytes, &bytes_[at % kCapacity], first);
  std::memcpy(static_cast<char*>(bytes) + first, bytes_.data(), size - first);
}

void Ring::Append(uint32_t type, std::string_view record, std::string_view text) {
  text = text.substr(0, kLongestText);
  const Header header{type, static_cast<uint32_t>(record.size() + text.size())};
  while (!closed_.load()) {
    if (pthread_mutex_lock(&writer_) == EOWNERDEAD) pthread_mutex_consistent(&writer_);
    uint64_t at = written_.load();
    const bool fits = at + sizeof header + header.size - read_.load() <= kCapacity;
    if (fits) {
      at = Put(at, {reinterpret_cast<const char*>(&header), sizeof header});
      written_.store(Put(Put(at, record), text));
    }
    pthread_mutex_unlock(&writer_);
    if (fits) return;
    if (pthread_mutex_trylock(&reader_) != EBUSY) {
      Close();
      pthread_mutex_unlock(&reader_);
    }
    usleep(kWaitForRoom);
  }
}

bool Ring::Read(const std::function<void(uint32_t type, std::string_view bytes)>& take) {
  const uint64_t end = written_.load();
  uint64_t at = read_.load();
  if (end - at > kCapacity) return false;
  std::string bytes;
  while (at != end) {
    Header header{};
    Get(at, &header, sizeof header);
    if (sizeof header + header.size > end - at) return false;
    bytes.resize(header.size);
    Get(at + sizeof header, bytes.data(), header.size);
    at += sizeof header + header.size;
    read_.store(at);
    take(header.type, bytes);
  }
  return true;
}

}  // namespace weir::profile
