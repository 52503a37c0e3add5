# shellcheck shell=bash
# The linters and test runners behind `./dev test`, and their closing count. Sourced by ./dev.

passed=0
failed=()
skipped=0

# on_files PATTERN... -- COMMAND...: runs the command on the project's files that match.
on_files() {
  local patterns=()
  while [[ $1 != -- ]]; do
    patterns+=(-o -name "$1")
    shift
  done
  find . \( -name '.?*' ! -name .ci -o -path ./build -o -path ./dist \) -prune -o \
    -type f \( "${patterns[@]:1}" \) -print0 | xargs -0 -r "${@:2}"
}

on_cpp() { on_files '*.c' '*.cc' '*.h' '*.inc' '*.proto' -- "$@"; }
on_starlark() { on_files BUILD WORKSPACE '*.bzl' '*.BUILD' -- "$@"; }

# Tests carry no type annotations.
type_check() {
  local sources
  mapfile -t sources < <(on_files '*.py' -- printf '%s\n' | grep -Ev '/(test_[^/]*|conftest)\.py$|/programs/')
  "$WEIR_LINT/bin/mypy" "${sources[@]}"
}

# The C++ rules are the native ones, since rules_cc would have to be downloaded.
buildifier() { on_starlark "$WEIR_LINT/bin/buildifier" -warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-info,-native-cc-toolchain,-native-cc-toolchain-suite,-native-java-binary,-native-java-import,-native-java-library,-native-java-runtime,-native-java-toolchain "$@"; }

format_sources() {
  on_cpp "$WEIR_LINT/bin/clang-format" -i
  "$WEIR_LINT/bin/ruff" check --quiet --select I --fix .
  "$WEIR_LINT/bin/ruff" format --quiet .
  buildifier -mode=fix
}

check() {
  local name=$1
  shift
  say "$name"
  if "$@"; then passed=$((passed + 1)); else failed+=("$name"); fi
}

check_lint() {
  check clang-format on_cpp "$WEIR_LINT/bin/clang-format" --dry-run --Werror
  check buildifier buildifier -mode=check -lint=warn
  check shellcheck on_files '*.sh' dev run postinst prerm postrm -- "$WEIR_LINT/bin/shellcheck" -x
  check "ruff format" "$WEIR_LINT/bin/ruff" format --check --quiet .
  check ruff "$WEIR_LINT/bin/ruff" check --quiet .
  check mypy type_check
  check clang-tidy run_bazel build --config=tidy --show_result=0 //...
}

# count_cases NAME STATUS REPORT...: adds a runner's JUnit reports to the totals.
count_cases() {
  local name=$1 status=$2 outcome case before=${#failed[@]}
  shift 2
  while read -r outcome case; do
    case $outcome in
      passed) passed=$((passed + 1)) ;;
      skipped) skipped=$((skipped + 1)) ;;
      *) failed+=("$case") ;;
    esac
  done < <(python3 tools/junit_cases.py "$@")
  ((status == 0 || ${#failed[@]} > before)) || failed+=("$name")
}

check_all() {
  local status=0 reports
  check_lint

  say "unit tests"
  run_bazel test --keep_going //... || status=$?
  mapfile -t reports < <(run_bazel query 'tests(//...)' 2>/dev/null | sed 's|^//|bazel-testlogs/|; s|:|/|; s|$|/test.xml|')
  count_cases "unit tests" "$status" "${reports[@]}"

  say "end-to-end tests"
  status=0
  rm -f build/e2e.xml
  python3 -m pytest -q --junitxml=build/e2e.xml || status=$?
  count_cases "end-to-end tests" "$status" build/e2e.xml
  summarize
}

summarize() {
  ((${#failed[@]} == 0)) || printf 'FAILED: %s\n' "${failed[@]}"
  ((skipped == 0)) || say "$skipped skipped: this machine cannot run them, or they are slow"
  echo "$passed passed, ${#failed[@]} failed"
  ((${#failed[@]} == 0))
}
