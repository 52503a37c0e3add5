# shellcheck shell=bash
# Builds the folder of headers and static archives that weir links with.

# make_libraries FOLDER TOOLCHAIN RELEASE SHIPPED TEST-ONLY SOURCES: the last three are lists of
# Debian's packages. It leaves include/, lib/ and NOTICES.
make_libraries() (
  local folder=$1 toolchain=$2 work=$1/work shipped for_tests sources package
  read -ra shipped <<<"$4"
  read -ra for_tests <<<"$5"
  read -ra sources <<<"$6"
  say "fetching from Debian $3: $4 $5"
  debian_apt "$work" download "${shipped[@]}" "${for_tests[@]}"
  debian_apt "$work" source --only-source "${sources[@]}"
  cd "$work" || exit
  unpack_debs . ./*.deb
  mv usr/include "$folder"
  mkdir "$folder/lib"
  cp usr/lib/x86_64-linux-gnu/lib{grpc++_unsecure,grpc_unsecure,gpr,upb,address_sorting,cares,z,ncursesw,tinfo,gmock_main,gmock,gtest}.a "$folder/lib"
  cp -L "$toolchain/lib/libOpenCL.so" "$folder/lib"

  # The documentation of a -dev package may be a link to that of its shared library.
  for package in "${shipped[@]}"; do
    # shellcheck disable=SC2016 # dpkg expands these
    dpkg-deb --show --showformat='\n======== ${Package} ${Version}\n\n' "$package"_*.deb
    if [[ -L usr/share/doc/$package ]]; then
      debian_apt "$work" download "$(readlink "usr/share/doc/$package")"
      unpack_debs . "$(readlink "usr/share/doc/$package")"_*.deb
    fi
    cat "usr/share/doc/$package/copyright"
  done >"$folder/NOTICES"

  say "building as static, position-independent libraries, once (a few minutes): $6"
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
  # shellcheck disable=SC2030 # it is meant to end with this function
  export PATH=$toolchain/bin:$PATH CC=gcc CXX=g++
  local flags=(-fPIC -ffunction-sections -fdata-sections "-ffile-prefix-map=$folder=")
  local cmake=(cmake -G Ninja -DCMAKE_BUILD_TYPE=MinSizeRel "-DCMAKE_CXX_FLAGS=${flags[*]}")

  # As C++14, abseil would define constants that weir's C++20 defines again as inline variables.
  # Debian's options.h keeps its types the same under every standard.
  quietly "${cmake[@]}" -S abseil-*/ -B build-abseil -DCMAKE_CXX_STANDARD=17 -DBUILD_TESTING=OFF
  quietly ninja -C build-abseil
  # One archive for all of abseil spares every link the order of its eighty parts.
  find build-abseil -name '*.cc.o' -exec ar qcs "$folder/lib/libabsl.a" {} +

  quietly "${cmake[@]}" -S protobuf-*/ -B build-protobuf -DCMAKE_CXX_STANDARD=14 -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF
  quietly ninja -C build-protobuf libprotobuf
  cp build-protobuf/libprotobuf.a "$folder/lib"

  # prometheus-cpp and its web server, without TLS, CGI or file serving.
  printf '%s\n' civetweb-*/src/{civetweb.c,CivetServer.cpp} prometheus-cpp-*/{core/src,core/src/detail,pull/src}/*.cc |
    quietly xargs -P "$(nproc)" -n 1 gcc -c -O1 "${flags[@]}" -isystem "$folder/include" \
      -DNDEBUG -DUSE_IPV6 -DNO_SSL -DNO_CGI -DNO_FILES -DNO_CACHING
  ar qcs "$folder/lib/libprometheus.a" ./*.o

  # third_party/glibc.cc defines this function, and falls back on libstdc++'s under another name.
  objcopy --redefine-sym __cxa_thread_atexit=weir_emulated_thread_atexit \
    "$(g++ -print-file-name=libstdc++.a)" "$folder/lib/libstdc++.a"
  rm -rf "$work"
)
