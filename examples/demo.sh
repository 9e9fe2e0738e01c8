#!/bin/sh
# Generates a graph, serves it on a free port and trains GraphSAGE on it over HTTP.
# Usage: demo.sh BIN, where BIN holds hopfeed and examples/graphsage. `make demo` builds both.
set -eu
bin=$1
work=$(mktemp -d)
# The server ends when its input closes, so it goes with this script even after a SIGKILL.
trap 'exec 3>&-; wait; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

echo "== hopfeed generate"
"$bin/hopfeed" generate "$work/graph" --nodes 50000

echo "== hopfeed serve"
mkfifo "$work/input" "$work/output"
"$bin/hopfeed" serve "$work/graph" --listen 127.0.0.1:0 --exit-with-parent --log-level warn <"$work/input" >"$work/output" &
exec 3>"$work/input"
read -r listening <"$work/output"
echo "$listening"

echo "== graphsage"
"$bin/examples/graphsage" "${listening##* }" --epochs 5 3>&-
