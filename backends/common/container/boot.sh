# shellcheck shell=sh disable=SC2154 # boot.c writes the settings
# The first process of a container that is rented as a machine. It does the work of systemd and
# cloud-init: it starts sshd and the start-up program, and then stays. A restart runs it again, on
# a disk that some clouds have wiped. progress.c reads the lines that start with "gpufleet-boot:".

folder=/var/lib/gpufleet/container
state=/var/lib/gpufleet/startup
rank=/var/lib/gpufleet/runs/current
search_path=$PATH:/usr/local/sbin:/usr/sbin:/sbin
unset GPUFLEET_BOOT

fail() {
  echo "gpufleet-boot: failed: $*"
  exit 1
}

locate() {
  PATH=$search_path /bin/sh -c 'command -v "$0"' "$1"
}

# The start-up program needs GNU's options, which BusyBox lacks.
print_missing() {
  for name in bash sshd python3 flock setpriv ps; do
    locate $name >/dev/null || printf ' %s' $name
  done
  realpath -m / >/dev/null 2>&1 || printf ' coreutils grep procps setpriv'
}

install_missing() {
  missing=$(print_missing)
  [ -n "$missing" ] || return 0
  # shellcheck disable=SC2086 # a list of words
  said=$(PATH=$search_path sh $folder/install.sh $missing 2>&1 </dev/null)
  missing=$(print_missing)
  [ -z "$missing" ] ||
    fail "it lacks$missing, which cannot be installed ($(echo "$said" | tail -n 1 | cut -c -120))"
}

# A login does not inherit the image's environment, which a Run's command must get.
save_image_settings() {
  printf '%s\n' "$PATH" >$folder/path
  "$(locate python3)" -ES -c 'import json, os, sys
print(json.dumps({"name": sys.argv[1], "env": dict(os.environ), "workingDir": os.getcwd()}))' \
    "$image" >$folder/image.json || fail 'its python3 does not work'
  ln -sfn $rank/shared /gpufleet
}

# The host key comes with the launch, so that it stays the same when the disk is wiped. Without
# PAM, sshd refuses an account whose password is locked with a "!".
start_sshd() {
  (umask 077 && printf '%s\n' "$host_key" >$folder/host_key)
  [ ! -e /etc/shadow ] || sed -i 's/^root:![^:]*:/root:*:/' /etc/shadow
  cat >$folder/sshd_config <<END
HostKey $folder/host_key
AuthenticationMethods publickey
PermitRootLogin prohibit-password
StrictModes no
PidFile none
SetEnv "PATH=$search_path" "LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}"
Subsystem sftp internal-sftp
END
  # The controller's key is refused until it has been added, which must not get its address blocked.
  sshd=$(locate sshd)
  if "$sshd" -t -f $folder/sshd_config -o PerSourcePenalties=no 2>/dev/null; then
    echo 'PerSourcePenalties no' >>$folder/sshd_config
  fi
  said=$("$sshd" -f $folder/sshd_config 2>&1) || fail "sshd does not start: $said"
}

start_program() {
  (umask 077 && printf '%s\n' "$program" >/etc/gpufleet/startup.sh)
  printf '%s\n' "$machine" >$state/machine
  echo 'running boot' >$state/status
  # With no systemd, only setup can bring back the servers that a restart has ended.
  ! grep -qsx 'exit status 0' $state/setup.outcome || rm $state/setup.outcome
  until IMAGE_PATH=$PATH bash /etc/gpufleet/startup.sh run; do sleep 15; done >/dev/null 2>&1 &
  until [ -e $state/keys.done ]; do
    [ ! -e $state/failure ] || fail "cannot authorize a key: $(tail -n 1 $state/failure)"
    sleep 0.1
  done
}

# A Run's command gets time to save, and the controller time to fetch its output.
shut_down() {
  if read -r pid 2>/dev/null <$rank/pid && kill "$pid"; then
    while [ -e $rank ]; do sleep 1; done
  fi
  exit 0
}

trap shut_down TERM
[ "$(id -u)" = 0 ] || fail 'its USER is not root'
umask 022
mkdir -p $folder $state /etc/gpufleet /run/sshd || fail 'its file system cannot be written to'
printf '%s\n' "$installer" >$folder/install.sh
install_missing
save_image_settings
start_program
start_sshd
echo 'gpufleet-boot: ready'
# While it waits, the shell also collects the processes whose parents have ended.
while :; do
  sleep 86400 &
  wait $!
done
