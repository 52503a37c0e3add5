# shellcheck shell=bash
# shellcheck disable=SC2034 # the scripts beside this one read the lists
# Everything that weir is built, linted and tested with.

# From PyPI: the client that installs the lists from conda-forge.
conda_client=py-rattler==0.30.0
# For tests/opencl/third_party.sh.
pypi_pyopencl=(pyopencl==2025.2.6 mako==1.3.10 numpy==2.2.6 pytest==8.4.1)

# From conda-forge. Each list is an environment of its own.
#
# GCC is of the series that compiled Debian 12's archives. The sysroot is the oldest glibc that
# dist/ runs on.
conda_toolchain=(
  bazel=7.7.1 openjdk=21.0.10 cmake=4.4.4 ninja=1.13.2 python=3.12 flit-core=3.12.0
  gcc=12.4.0 gxx=12.4.0 binutils=2.46.1 lld=19.1.7 sysroot_linux-64=2.17
  cuda-version=13.0 cuda-cudart-dev=13.0.96 cuda-crt-dev_linux-64=13.0.88
  opencl-headers=2025.06.13 ocl-icd=2.3.4
)
# protoc and its plugins, of the versions of Debian 12's libraries.
conda_protoc=(libgrpc=1.51.1 libprotobuf=3.21.12)
conda_lint=(
  buildifier=8.5.1 mypy=2.3.0 ruff=0.16.9 shellcheck=0.9.0
  clang-19=19.1.7 clang-format=19.1.7 clang-tools=19.1.7 libclang13=19.1.7
)
conda_test=(
  python=3.11 pytest=8.4.2 pytest-timeout=2.4.0 pip=25.3 flit-core=3.12.0
  grpcio=1.51.1 protobuf=4.21.12 jsonschema=4.26.0 pyte=0.8.2 pyyaml=6.0.3
  bash-completion=2.11 clpeak=1.1.2 patchelf=0.17.2 zsh=5.9
)
conda_pocl3=(pocl=3.1)
conda_pocl7=(pocl-cpu=7.1)
conda_rpm=(rpm-tools=4.20.1)
conda_kubernetes=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16)

# From Debian 12, whatever the host is. The release fixes the versions.
debian_release=bookworm
# Headers and static archives. conda-forge has gRPC only as a shared library.
debian_shipped=(
  libabsl-dev libc-ares-dev libcivetweb-dev libcli11-dev libgrpc++-dev libgrpc-dev libncurses-dev
  libprotobuf-dev libtomlplusplus-dev nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev
)
debian_test_libraries=(libgmock-dev libgtest-dev)
debian_sources=(abseil civetweb prometheus-cpp protobuf)
# Programs that the tests run, with all that they depend on.
debian_programs=(clblast-tests mandoc systemd)
# Without what they depend on, which the tests do not use.
debian_files=(golang-github-container-orchestrated-devices-container-device-interface-dev libc6-i386 musl musl-dev prometheus)
