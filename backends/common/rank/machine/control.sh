# shellcheck shell=bash disable=SC2154 # tools.sh comes before this, and a call of `main` after it
# The controller's handle on the rank of a machine. Usage: control BASE VERB CLAIM [ARGUMENT...]
#
# A machine holds at most one rank, in BASE/current. Its claim names the Run and the attempt, and a
# verb does nothing to a rank with another claim. Any verb may be repeated or interrupted.
#
#   claim     CLAIM RANK UID            spec.json  what to run: see rank_spec.py
#   status    from the supervisor       requests   a FIFO to the supervisor
#   program/  the supervisor            changes    a FIFO with a line for each new status
#   shared/   /gpufleet in a container  log/       the command's output

unit=gpufleet-run
container=/var/lib/gpufleet/container # if the machine is one: see container/boot.sh
status_absent=75
remembered_ranks=100

is_ours() {
  local found
  { read -r found _ <"$slot/claim"; } 2>/dev/null && [[ $found == "$claim" ]]
}

# Sets $line, with builtins only. The supervisor works in the slot, which a reused pid would not.
describe() {
  local found='' rank=0 uid='' status=null pid=0 alive=false
  {
    read -r found rank uid <"$slot/claim" || rank=0
    read -r status <"$slot/status" || status=null
    read -r pid <"$slot/pid" || true
  } 2>/dev/null
  [[ ! /proc/$pid/cwd -ef $slot ]] || alive=true
  line="{\"claim\":\"$found\",\"uid\":\"$uid\",\"rank\":$rank,\"alive\":$alive,\"refused\":$refused,\"status\":$status}"
}

lock() {
  exec 8>"$base/lock"
  flock -w 50 8 || fail 'an earlier call has not ended'
}

# Becomes the program, under the name that verb_supervise has chosen.
exec_program() {
  local python=$slot/$unit
  [[ -e $python ]] || python=python3
  exec "$python" -BES "$slot/program" "$slot" "$@"
}

# How a rank is supervised: launch_* starts the supervisor, and halt_* ends all that it started.

launch_systemd() {
  local version options=(-p KillMode=mixed -p TasksMax=infinity -p After=docker.service)
  ! systemctl is-active -q $unit || return 0
  options+=(-p LimitMEMLOCK=infinity -p LimitNOFILE=1048576)
  # By default, the kernel's killing of one process for memory would stop the whole unit.
  read -r _ version _ < <(systemctl --version)
  ((${version%%[!0-9]*} < 243)) || options+=(-p OOMPolicy=continue)
  ! $private_tmp || options+=(-p PrivateTmp=yes -p TemporaryFileSystem=/dev/shm:mode=1777)
  systemd-run -q --collect --unit=$unit "${options[@]}" bash "$slot/control" "$base" supervise "$claim"
}

halt_systemd() {
  systemctl kill --signal=KILL $unit 2>/dev/null || true
  systemctl stop $unit 2>/dev/null || true
}

# The variable makes the process part of a local machine, which ends it when it is deleted.
launch_process() {
  GPUFLEET_MACHINE_DIR=${base%/*} setsid -f bash "$slot/control" "$base" supervise "$claim" \
    </dev/null >>"$slot/errors" 2>&1 8>&-
}

halt_process() {
  local pid
  { read -r pid <"$slot/pid"; } 2>/dev/null || return 0
  [[ ! /proc/$pid/cwd -ef $slot ]] || kill -KILL -- "-$pid" || true
}

# /var is mounted noexec on Container-Optimized OS.
allow_programs() {
  [[ $supervision == systemd && $(findmnt -no OPTIONS -T "$base") == *noexec* ]] || return 0
  mount --bind "$base" "$base"
  mount -o remount,bind,exec "$base"
}

# RANK UID. The caller defines write_files, which fills the working directory.
verb_install() {
  mkdir -p "$base"
  chmod 700 "$base"
  allow_programs
  lock
  # A controller that has lost its Lease may still ask for an attempt that is over.
  if grep -qsxF "$claim $2" "$base/removed"; then
    refused=true
  elif [[ ! -s $slot/claim ]]; then
    rm -rf --one-file-system "$slot" "$base/new" "$base/old"
    mkdir -p "$base/new/program"
    (cd "$base/new" && umask 077 && write_files && mkfifo changes && echo "$claim $1 $2" >claim)
    mv "$base/new" "$slot"
  fi
  ! is_ours || [[ -e $slot/status ]] || "launch_$supervision"
  verb_status
}

verb_status() {
  describe
  printf 'gpufleet-rank=%s\n' "$line"
}

# WORD... See Supervisor.handle.
verb_request() {
  if is_ours && [[ -p $slot/requests ]]; then
    lock
    printf '%s\n' "$*" 1<>"$slot/requests"
  fi
  verb_status
}

verb_remove() {
  local uid
  ! is_ours || lock
  if is_ours; then
    read -r _ _ uid <"$slot/claim"
    "halt_$supervision"
    [[ ! -e $slot/status ]] || ! have python3 || (exec_program clean)
    rm -rf --one-file-system "$base/old"
    mv "$slot" "$base/old"
    rm -rf --one-file-system "$base/old"
    { tail -n $remembered_ranks "$base/removed" 2>/dev/null || true; } >"$base/removed.new"
    echo "$claim $uid" >>"$base/removed.new"
    mv "$base/removed.new" "$base/removed"
  fi
  verb_status
}

# LINE. It sleeps until the supervisor writes to `changes`, or closes it by ending. The timeout is
# for a line that another reader has taken.
print_dots_after_change() {
  if [[ -p $slot/changes ]]; then
    exec 7<>"$slot/changes" # so that the next line does not wait for a writer
    exec 6<"$slot/changes"
    # With no supervisor, this stays the writer, or each read would end at once.
    [[ $1 != *'"alive":true'* ]] || exec 7>&-
    while describe && [[ $line == "$1" ]]; do
      read -r -t 5 -u 6 _ || (($? > 128)) || sleep 0.02
    done
  fi
  while echo .; do
    sleep 1 >/dev/null 2>&1
  done
}

# LINE. Once the status differs from that, prints a dot each second. Until then, it answers each
# line of input with "=". It ends with its input, or after two minutes without any.
verb_await() {
  print_dots_after_change "$1" &
  while read -r -t 120 _ && describe && [[ $line == "$1" ]]; do
    printf '='
  done
  kill %1
}

# PROGRAM. Installs it if it is missing.
verb_need() {
  ! have "$1" || return 0
  [[ ! -e $container/path ]] || exec sh $container/install.sh "$1"
  [[ $supervision == systemd ]] || fail "$1 is not installed on the controller's host"
  if [[ $1 == docker ]]; then
    # shellcheck disable=SC2034 # for steps/docker.sh
    local state=$slot needs_docker=true gpu_runtime='' needs_cgroupfs=false
    # shellcheck disable=SC2034
    ! have nvidia-ctk || gpu_runtime=nvidia needs_cgroupfs=true
    step_docker
  else
    install_packages "$1"
  fi
}

verb_supervise() {
  local python start
  cd "$slot"
  if ! have python3 && ! bash control "$base" need "$claim" python3 >>errors 2>&1; then
    echo '{"state":"ended","reason":"SetupFailed","message":"python3 is missing, and cannot be installed"}' >status
    exit 1
  fi
  # `pkill python` must end only the user's own programs. A shim such as pyenv's needs its name.
  python=$(command -v python3)
  read -r -N 2 start <"$python"
  [[ $start == '#!' ]] || ln -sf "$python" $unit
  exec_program supervise 2>>errors
}

main() {
  local verb=$2
  base=$1 slot=$1/current claim=$3 refused=false
  shift 3
  set -euo pipefail
  umask 022
  export LC_ALL=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  if [[ -e $container/path ]]; then
    supervision=process
    PATH+=:$(<$container/path)
  fi
  case $verb in
  log | enter | keep)
    is_ours && [[ -e $slot/status ]] || exit $status_absent
    exec_program "$verb" "$@"
    ;;
  *) "verb_$verb" "$@" ;;
  esac
}
