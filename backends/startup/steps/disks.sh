# shellcheck shell=bash
# What the data disk and volumes share. Nothing is formatted on a doubt.

# blkid answers 2 both for a device with no signature and for one that it cannot read.
is_blank() {
  local answer=0
  blkid -p "$1" >/dev/null || answer=$?
  [[ $answer == 2 && $(head -c 4096 "$1" | wc -c) == 4096 ]]
}

disk_tag() {
  blkid -p -o value -s "$2" "$1" || true
}

# DEVICE FORMAT LABEL
format_if_blank() {
  is_blank "$1" || return 0
  have "mkfs.$2" || install_packages xfsprogs e2fsprogs
  "mkfs.$2" -q -L "$3" "$1"
}

# SOURCE PATH TYPE OPTIONS. At later boots the mount comes before the containers that use it, and
# a disk that is missing does not stop the boot.
add_to_fstab() {
  local path=${2//\\/\\134} line
  line="$1 ${path// /\\040} $3 $4,nofail"
  line+=',x-systemd.before=containerd.service,x-systemd.before=docker.service 0 0'
  grep -qsxF -- "$line" /etc/fstab || printf '\n%s\n' "$line" >>/etc/fstab
}
