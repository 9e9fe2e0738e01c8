#!/bin/sh
# Prints each batch of one epoch as a line of JSON: sh epoch.sh http://localhost:7070
set -eu
url=$1
version=null

sample() {
	curl --silent --show-error --fail-with-body --max-time 60 --retry 5 --retry-connrefused "$url/sample" \
		--header "Authorization: Bearer ${HOPFEED_TOKEN:-}" \
		--data '{"split": "train", "fanouts": [10, 5], "features": ["feat"], "version": '"$version"',
			"epoch": {"number": 0, "batch": '"$1"', "batch_size": 256, "shuffle": true}}'
}

size=$(sample null) || { echo "$size" >&2; exit 1; }
batches=$(echo "$size" | sed 's/.*"num_batches":\([0-9]*\).*/\1/')
version=$(echo "$size" | sed 's/.*"version":\([0-9]*\).*/\1/') # a live graph moves on
batch=0
while [ "$batch" -lt "$batches" ]; do
	sample "$batch"
	echo
	batch=$((batch + 1))
done
