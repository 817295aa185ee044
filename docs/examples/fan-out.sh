#!/bin/sh
# Has one agent review each file that is named, and prints the reviews in order. The queue decides how many run at once.
# With --fix first, each agent fixes its file in a git worktree of its own, and the output says which worktrees were kept.
ask() { herdr-spyglass ask --path 'review/{rand}' --timeout 10m "Review $1"; }
if [ "${1-}" = --fix ]; then
    shift
    ask() { herdr-spyglass ask --worktree --path 'fix/{rand}' --timeout 10m "Fix the bugs in $1"; }
fi

answers=$(mktemp -d)
trap 'rm -r "$answers"' EXIT

number=0
for file in "$@"; do
    number=$((number + 1))
    ask "$file" >"$answers/$number" 2>&1 &
done
wait

number=0
for file in "$@"; do
    number=$((number + 1))
    echo "## $file"
    cat "$answers/$number"
done
