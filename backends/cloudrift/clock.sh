# shellcheck shell=bash
# A guest's clock can start wrong and then jump back, which breaks Docker and apt.
for _ in {1..60}; do
  [[ $(timedatectl show -p NTPSynchronized --value 2>/dev/null) == no ]] || break
  sleep 1
done
