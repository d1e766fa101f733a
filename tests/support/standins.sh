#!/bin/bash
# Stands in, inside a sandbox, for whichever tool it is called as. Calls go to /standins/calls.
tool=${0##*/}
echo "$tool $*" >>/standins/calls

provide() {
  ln -sf /standins/standins.sh "/usr/local/bin/$1"
}

install_package() {
  echo "$1" >>/standins/packages
  case $1 in
  nvidia-open* | cuda-drivers* | nvidia-driver-[0-9]*) provide nvidia-smi ;;
  nvidia-fabricmanager*) provide nv-fabricmanager ;;
  nvidia-container-toolkit) provide nvidia-ctk ;;
  amd-container-toolkit) provide amd-ctk ;;
  amd-smi-lib) provide amd-smi ;;
  docker.io) provide dockerd && provide docker ;;
  esac
}

# The module cannot be loaded while /standins/blocked exists, as under nouveau.
load_module() {
  [[ ! -e /standins/blocked ]] || exit 1
  if [[ $1 == nvidia && -e /usr/local/bin/nvidia-smi ]]; then
    touch /standins/nvidia-loaded
  elif [[ $1 == amdgpu ]] && grep -qsx amdgpu-dkms /standins/packages; then
    mkdir -p /sys/module/amdgpu /sys/class/kfd/kfd/topology/nodes/1
    echo live >/sys/module/amdgpu/initstate
    echo 'simd_count 1216' >/sys/class/kfd/kfd/topology/nodes/1/properties
    touch /dev/kfd
  elif [[ $1 != ib_umad ]]; then
    exit 1
  fi
}

# Of real units there is only the start-up's, which is run as systemd would, but not restarted.
control_units() {
  local word command
  for word in "${@:2}"; do
    case "$* / $word" in
    */\ -*) ;;
    is-active\ *) [[ -e /standins/active/$word ]] || { echo inactive && exit 3; } ;;
    start\ */\ gpufleet-startup.service)
      command=$(sed -n 's/^ExecStart=//p' "/etc/systemd/system/$word")
      [[ -e /standins/manual ]] || setsid -f sh -c "$command" </dev/null >/standins/journal 2>&1
      ;;
    start\ * | enable\ --now\ *) touch "/standins/active/$word" ;;
    stop\ * | disable\ --now\ *) rm -f "/standins/active/$word" ;;
    esac
  done
}

# A disk is a file in /dev. Its content is a folder named after the UUID that mkfs gave it.
mount_disk() {
  local uuid
  [[ $1 == /dev/* ]] || exec /bin/mount "$@"
  uuid=$(blkid -p -o value -s UUID "$1") || exit 32
  mkdir -p "/standins/disks/$uuid"
  exec /bin/mount --bind "/standins/disks/$uuid" "$2"
}

case $tool in
apt-get)
  [[ ! -e /standins/offline ]] || { echo 'E: Unable to fetch some archives' && exit 100; }
  words=" $* "
  [[ $words != *' install '* ]] || read -ra packages <<<"${words##* install }"
  for package in "${packages[@]}"; do install_package "$package"; done
  ;;
curl) echo "${*: -1}" >"${*: -2:1}" ;;
dpkg-query) sed 's/^/installed /' /standins/packages ;;
lsblk) find /dev -maxdepth 1 -type f -size +0 -printf '%p %s\n' ;;
mdadm)
  mkdir -p /dev/md && truncate -s 16M "$2"
  for member in "${@:3}"; do [[ $member != /dev/* ]] || mkswap "$member"; done
  ;;
modprobe) load_module "$1" ;;
mount) mount_disk "$@" ;;
nvidia-ctk | amd-ctk)
  merged=$(jq --arg name "${tool%-ctk}" '.runtimes[$name] = {path: $name}' /etc/docker/daemon.json)
  echo "${merged:?}" >/etc/docker/daemon.json
  ;;
nvidia-smi)
  [[ -e /standins/nvidia-loaded ]] || { echo "couldn't communicate with the NVIDIA driver" && exit 9; }
  if [[ $* == *driver_version* ]]; then echo 580.65.06; else echo 'GPU 0: NVIDIA H100'; fi
  ;;
systemctl) control_units "$@" ;;
esac
