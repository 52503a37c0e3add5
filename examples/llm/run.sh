#!/usr/bin/env bash
# Serves an LLM beside batch inference and fine-tuning, in three classes on one GPU.
# usage: examples/llm/run.sh [SECONDS]    (after ./dev build; needs PyTorch and Transformers)
set -euo pipefail
here=$(dirname "$0")
weir=$here/../../dist/bin/weir
seconds=${1:-20}

folder=$(mktemp -d)
export WEIR_SOCKET=$folder/weir.sock
trap 'jobs -p | xargs -r kill; rm -rf "$folder"' EXIT
"$weir" daemon &
daemon=$!
until "$weir" status >/dev/null 2>&1; do kill -0 "$daemon"; done

tenants=()
for pair in realtime:serve normal:batch background:tune; do
  "$weir" run --class "${pair%:*}" --name "${pair#*:}" -- python3 "$here/tenant.py" "${pair#*:}" "$seconds" &
  tenants+=($!)
done
echo "Watch it with: WEIR_SOCKET=$WEIR_SOCKET $weir top"
for tenant in "${tenants[@]}"; do wait "$tenant"; done
