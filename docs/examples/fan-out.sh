#!/bin/sh
# Has one agent review each file that is named, and prints the reviews in order. The queue decides how many run at once.
answers=$(mktemp -d)
trap 'rm -r "$answers"' EXIT

number=0
for file in "$@"; do
    number=$((number + 1))
    herdr-spyglass ask --path 'review/{rand}' --timeout 10m "Review $file" >"$answers/$number" 2>&1 &
done
wait

number=0
for file in "$@"; do
    number=$((number + 1))
    echo "## $file"
    cat "$answers/$number"
done
