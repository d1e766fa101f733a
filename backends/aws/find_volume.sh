# shellcheck shell=bash
# Prints the NVMe device that was attached under the name $1, such as sdf. EBS keeps that name at
# the start of the vendor's part of the controller's identity.
for device in $(lsblk -dnpo NAME); do
  [[ $device == /dev/nvme* ]] || continue
  name=$(nvme id-ctrl --raw-binary "$device" | tail -c +3073 | head -c 32 | tr -d ' \0')
  [[ ${name#/dev/} != "$1" ]] || echo "$device"
done
