# shellcheck shell=bash
# Installing Debian and Ubuntu packages.

# Packages that would run as services, each with the file that it knows as its off switch.
declare -A OFF_SWITCH=(
    [openssh-server]=/etc/ssh/sshd_not_to_be_run
    [cloud-init]=/etc/cloud/cloud-init.disabled
)

APT=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)

is_available() {
    apt-cache show "$1" 2>/dev/null | grep '^Version:' >/dev/null
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

# Tests start these programs themselves. One that was installed before is never switched off.
switch_off() {
    local file=${OFF_SWITCH[$1]:-}
    if [[ $file ]]; then
        say "$1 will not run as a service; to change that, remove $file"
        as_root install -D -m 644 /dev/null "$file"
    fi
}

# install_packages PACKAGE...: needs neither root nor a network when none is missing.
install_packages() {
    if ! have apt-get; then
        say "this system has no apt, so install its equivalents of these yourself: $*"
        return
    fi
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    as_root "${APT[@]}" update
    for package in "${missing[@]}"; do
        switch_off "$package"
    done
    as_root "${APT[@]}" install --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

# The sanitizer and fuzzer runtimes are a package of their own, except before Debian 12 and
# Ubuntu 23.04, where they come with clang.
install_clang_runtime() {
    if ! is_installed libclang-rt-dev && is_available libclang-rt-dev; then
        install_packages libclang-rt-dev
    fi
}

# Before Debian 13 and Ubuntu 24.04, promtool comes only with the Prometheus server, whose package
# would start it. So the one program is taken out of the package.
install_promtool() (
    if have promtool || ! have apt-get; then
        return
    fi
    say "installing promtool into $TOOLS"
    local scratch package=prometheus
    as_root "${APT[@]}" update
    ! is_available promtool || package=promtool
    make_scratch
    cd "$scratch" || exit
    "${APT[@]}" -o APT::Sandbox::User="$(id -un)" download "$package"
    dpkg-deb --extract ./*.deb .
    mv usr/bin/promtool "$TOOLS/bin/"
)
