# shellcheck shell=bash disable=SC2154 # program.c writes the settings
# Authorizes ssh_keys for login_user, beside the keys that are there.

keys_file() {
  echo "$(getent passwd "$login_user" | cut -d: -f6)/.ssh/authorized_keys"
}

# The home directory is the user's to fill with links, which root must not follow.
as_login_user() {
  setpriv --reuid "$login_user" --regid "$(id -g "$login_user")" --init-groups "$@"
}

step_keys() {
  local file key
  [[ ! -e $state/keys.done ]] || return 0
  if ! getent passwd "$login_user" >/dev/null; then
    ! $existing_host || fail "this host has no user $login_user"
    useradd -m -s /bin/bash -p '*' "$login_user"
    mkdir -p /etc/sudoers.d
    (umask 337 && echo "$login_user ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/gpufleet)
  fi
  file=$(keys_file)
  umask 077
  as_login_user mkdir -p "${file%/*}"
  for key in "${ssh_keys[@]}"; do
    # Some images list root's key behind a command that refuses the login, so only a line that
    # starts with the key counts.
    if ! cut -d' ' -f1,2 "$file" 2>/dev/null | grep -xF -- "$(cut -d' ' -f1,2 <<<"$key")"; then
      printf '%s\n' "$key" >>"$state/added_keys"
      [[ ! -s $file || -z $(tail -c 1 "$file") ]] || key=$'\n'$key
      as_login_user tee -a "$file" <<<"$key"
    fi
  done
  touch "$state/keys.done"
}

remove_keys() {
  local file kept
  file=$(keys_file)
  [[ -s $state/added_keys && -e $file ]] || return 0
  kept=$(as_login_user cat "$file" | grep -vxFf "$state/added_keys") || [[ -r $file ]]
  as_login_user tee "$file" >/dev/null <<<"$kept"
}
