// Shared memory that any number of processes write records to, and that `weir profile` reads.
//
// A writer keeps no descriptor that the program could close or count, and what it has written
// stays if it is killed. Nothing is dropped: a writer waits for room while the reader lives.

#ifndef WEIR_INTERPOSER_PROFILE_RING_H_
#define WEIR_INTERPOSER_PROFILE_RING_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>

#include <pthread.h>

namespace weir::profile {

struct Settings {
  uint64_t limit = std::numeric_limits<uint64_t>::max();
  bool calls = false;
  // Texts, each ended by a NUL, up to an empty one. With any, a name must hold one of them.
  std::array<char, 1 << 16> filters{};
};

class Ring {
 public:
  // Longer text is cut.
  static constexpr size_t kLongestText = 1 << 16;

  // For the reader, whose calling thread must live until Close. Sets `path` to what writers open.
  // Null with errno on failure.
  static Ring* Create(const Settings& settings, std::string& path);
  // Null unless `path` is a ring.
  static Ring* Open(const char* path);

  const Settings& settings() const { return settings_; }

  // Whether the reader wants more.
  bool open() const { return !closed_.load() && tickets_.load() < settings_.limit; }
  uint64_t TakeTicket() { return tickets_.fetch_add(1); }

  template <class Record>
  void Write(const Record& record, std::string_view text = {}) {
    Append(Record::kType, {reinterpret_cast<const char*>(&record), sizeof record}, text);
  }

  // Passes on the records that are there now. False if a process has overwritten the ring.
  bool Read(const std::function<void(uint32_t type, std::string_view bytes)>& take);
  void Close() { closed_.store(true); }

 private:
  static constexpr uint64_t kMagic = 0x31'66'70'72'69'65'77;
  static constexpr size_t kCapacity = 4 << 20;

  struct Header {
    uint32_t type;
    uint32_t size;
  };

  void Append(uint32_t type, std::string_view record, std::string_view text);
  uint64_t Put(uint64_t at, std::string_view bytes);
  void Get(uint64_t at, void* bytes, size_t size) const;

  uint64_t magic_;
  Settings settings_;
  std::atomic<bool> closed_;
  std::atomic<uint64_t> tickets_;
  // Both are robust. The reader holds its own for life, so that writers can see it die.
  pthread_mutex_t reader_;
  pthread_mutex_t writer_;
  // Moves only once a record is whole, so a killed writer leaves nothing to repair.
  std::atomic<uint64_t> written_;
  std::atomic<uint64_t> read_;
  std::array<char, kCapacity> bytes_;
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_RING_H_
