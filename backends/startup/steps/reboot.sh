# shellcheck shell=bash disable=SC2154 # program.c writes the settings
# What the GPU drivers share.

# CHECK. Ends the step, by the one reboot that a machine gets or by showing why CHECK fails.
reboot_once() {
  "$1" && return
  ! $existing_host || fail "the GPU driver is installed but not loaded: reboot this host"
  [[ ! -e $state/rebooted ]] || fail "the GPU driver does not work, even after a reboot"
  touch "$state/rebooted"
  sync
  systemctl reboot || { rm "$state/rebooted" && exit 1; }
  exit "$status_rebooting"
}

# PATTERN. An upgrade under a loaded module breaks the GPUs until the next boot.
hold_packages() {
  dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
    awk -v pattern="$1" '$1 == "installed" && $2 ~ pattern { print $2 }' | xargs -r apt-mark hold
}

install_kernel_headers() {
  install_packages build-essential dkms "linux-headers-$(uname -r)"
}
