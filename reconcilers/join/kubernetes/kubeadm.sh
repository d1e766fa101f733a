# shellcheck shell=bash disable=SC2154 # admit.c writes the settings
# Joins with kubeadm, on containerd.

containerd_toml=/etc/containerd/config.toml

claim() {
  if [[ -e /etc/kubernetes/kubelet.conf ]]; then
    fail 'this host is already a Kubernetes node; run "kubeadm reset" on it first'
  fi
  if [[ -e $containerd_toml && ! -e $containerd_toml.before-gpufleet ]]; then
    cp "$containerd_toml" "$containerd_toml.before-gpufleet"
  fi
}

prepare_kernel() {
  mkdir -p /etc/modules-load.d /etc/sysctl.d /etc/systemd/system/kubelet.service.d
  printf '%s\n' overlay br_netfilter >/etc/modules-load.d/gpufleet-kubernetes.conf
  modprobe -a overlay br_netfilter
  printf '%s=1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-ip{,6}tables \
    >/etc/sysctl.d/90-gpufleet-kubernetes.conf
  sysctl -p /etc/sysctl.d/90-gpufleet-kubernetes.conf
  # Unlike an edit of fstab, this is easy to take back.
  printf '%s\n' '[Service]' 'ExecStartPre=/sbin/swapoff -a' \
    >/etc/systemd/system/kubelet.service.d/90-gpufleet.conf
  systemctl daemon-reload
  swapoff -a
}

prepare_containerd() {
  local file=$containerd_toml
  have containerd || install_packages containerd
  mkdir -p "${file%/*}"
  # Docker's packages turn CRI off, and Debian's look for network plugins where none are put.
  [[ ! -e $file ]] || sed -i -e '/^disabled_plugins.*cri/d' -e 's|/usr/lib/cni|/opt/cni/bin|' "$file"
  if ! grep -qs SystemdCgroup "$file"; then
    if [[ -e $file ]]; then containerd config dump; else containerd config default; fi >"$file.new"
    sed '/^imports *=.*config\.toml/d' "$file.new" >"$file"
    rm "$file.new"
  fi
  # Some releases of containerd 2 leave the option out of what they print.
  grep -q SystemdCgroup "$file" || sed -i '/runtimes\.runc\.options]/a SystemdCgroup = true' "$file"
  sed -i 's/SystemdCgroup *= *false/SystemdCgroup = true/' "$file"
  # AMD's device plugin needs no runtime of its own.
  if [[ $gpu_vendor == nvidia ]] && have nvidia-ctk; then
    nvidia-ctk runtime configure --runtime=containerd --set-as-default
  fi
  systemctl enable containerd
  systemctl restart containerd
}

install_kubernetes() {
  local url=https://pkgs.k8s.io/core:/stable:/v$minor/deb/ pattern="$minor.*"
  [[ ! $release ]] || pattern="$release-*"
  # shellcheck disable=SC2053 # it is a pattern
  if have kubeadm && have kubelet && [[ $(kubeadm version -o short)- == v$pattern ]]; then
    return 0
  fi
  add_apt_source "kubernetes-$minor" "${url}Release.key" "$url /"
  install_packages --allow-downgrades --allow-change-held-packages "kubelet=$pattern" "kubeadm=$pattern"
  apt-mark hold kubelet kubeadm
}

join() {
  local file=/etc/gpufleet/kubeadm.yaml
  # An earlier try got its certificate, and the token may have been revoked since.
  if [[ ! -e /etc/kubernetes/kubelet.conf ]]; then
    prepare_kernel
    prepare_containerd
    install_kubernetes
    [[ ! -e /etc/kubernetes/pki/ca.crt ]] || kubeadm reset --force
    write_secret "$file" "$config"
    kubeadm join --config "$file"
  fi
  systemctl enable --now kubelet
  rm -f "$file"
}

leave() {
  if command -v kubeadm >/dev/null; then
    kubeadm reset --force --cri-socket unix:///var/run/containerd/containerd.sock
  fi
  if command -v kubelet >/dev/null; then
    systemctl disable --now kubelet
  fi
  rm -f /etc/gpufleet/kubeadm.yaml /etc/systemd/system/kubelet.service.d/90-gpufleet.conf \
    /etc/modules-load.d/gpufleet-kubernetes.conf /etc/sysctl.d/90-gpufleet-kubernetes.conf
}
