# shellcheck shell=bash
# Lambda mounts filesystems only in a few places, so each is bound to where its Fleet wants it.

# SOURCE PATH
bind_filesystem() {
  mountpoint -q "$1" || fail "the filesystem for $2 is not mounted at $1 yet"
  [[ ! $1 -ef $2 ]] || return 0
  mkdir -p "$2"
  mount --bind "$1" "$2"
}
