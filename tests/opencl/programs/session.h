// What the OpenCL test programs share. They know nothing of weir, and end at the first surprise.

#ifndef WEIR_TESTS_OPENCL_PROGRAMS_SESSION_H_
#define WEIR_TESTS_OPENCL_PROGRAMS_SESSION_H_

#include <atomic>
#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "interposer/opencl/api.h"

namespace weir::test {

inline constexpr size_t kWords = 64;
inline constexpr size_t kBytes = kWords * sizeof(cl_uint);
inline constexpr cl_command_queue_properties kOutOfOrder = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

// The launches that the program has made, for a test to compare with weir's count.
inline std::atomic<int64_t> launches{0};

void Check(cl_int result, std::source_location where = std::source_location::current());

// Prints a line at once.
void Say(const std::string& line);
void Say(const std::string& name, int64_t value);

// Says the line, and waits for one from the test. With no input it goes straight on.
void Pause(const std::string& line);

// Sensitive to order.
int64_t Digest(std::span<const cl_uint> words);

cl_int StatusOf(cl_event event);

// How many of the commands have started.
int Started(std::span<const cl_event> events);

// Stands for the `errcode_ret` argument, and checks it at the end of the statement.
class Checked {
 public:
  explicit Checked(std::source_location where = std::source_location::current()) : where_(where) {}
  ~Checked() { Check(result_, where_); }
  cl_int* out() { return &result_; }

 private:
  std::source_location where_;
  cl_int result_ = CL_SUCCESS;
};

// A context on every device of one platform, with the kernels built.
struct Session {
  explicit Session(size_t platform_index = 0);

  cl_command_queue NewQueue(cl_command_queue_properties properties = 0, size_t device = 0) const;
  // Holds 0, 1, 2 and so on.
  cl_mem NewBuffer() const;
  cl_kernel NewKernel(const char* name) const;
  cl_event NewUserEvent() const;

  // data = data * 31 + k. Without `event` it asks for none.
  void Step(cl_command_queue queue, cl_mem data, cl_uint k, std::span<const cl_event> waits = {},
            cl_event* event = nullptr) const;
  // into = into * 33 + from.
  void Mix(cl_command_queue queue, cl_mem into, cl_mem from, std::span<const cl_event> waits = {},
           cl_event* event = nullptr) const;

  // The same through a kernel object of the caller's.
  static void StepWith(cl_kernel kernel, cl_command_queue queue, cl_mem data, cl_uint k,
                       std::span<const cl_event> waits = {}, cl_event* event = nullptr);

  // A blocking read, and its digest.
  static int64_t Read(cl_command_queue queue, cl_mem data);

  template <class T>
  T DeviceInfo(cl_device_info name) const {
    T value{};
    clGetDeviceInfo(devices[0], name, sizeof value, &value, nullptr);
    return value;
  }

  bool RunsOnHost() const {
    return (DeviceInfo<cl_bitfield>(CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL) != 0;
  }
  static void RunOnHost(cl_command_queue queue, void (*function)(void*), cl_event* event);

  bool Has(const std::string& extension) const;

  template <class Function>
  Function* Extension(const char* name) const {
    void* function = clGetExtensionFunctionAddressForPlatform(platform, name);
    Check(function != nullptr ? CL_SUCCESS : CL_INVALID_OPERATION);
    return reinterpret_cast<Function*>(function);
  }

  // One Step on each of the queues, in turn. Flags go under CL_COMMAND_BUFFER_FLAGS_KHR.
  cl_command_buffer_khr Record(std::span<const cl_command_queue> queues, cl_mem data,
                               cl_bitfield flags, cl_mutable_command_khr* handle = nullptr) const;

  cl_platform_id platform = nullptr;
  std::vector<cl_device_id> devices;
  cl_context context = nullptr;
  cl_program program = nullptr;
  cl_kernel step = nullptr;
  cl_kernel mix = nullptr;
};

#define WEIR_EXTENSION(session, name) (session).Extension<decltype(name)>(#name)

// Its value is the same in every version of the extension, but its header has moved.
inline constexpr cl_bitfield kSimultaneousUse = 1;

}  // namespace weir::test

#endif  // WEIR_TESTS_OPENCL_PROGRAMS_SESSION_H_
