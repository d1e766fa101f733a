# shellcheck shell=bash
# What every script in hack/ starts from. Sourcing it changes to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# The distribution's Python, which sees the packages that apt installs.
export PYTHON=/usr/bin/python3
JOBS=$(nproc)
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/gpufleet/tools
export PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$TOOLS/bin

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Prints the comment that opens the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "hack/${0##*/}"
}

usage_error() {
    printf '%s: %s\n\n' "${0##*/}" "$*" >&2
    usage >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and sudo is not installed: $*"
    fi
}

# Sets `scratch` to a new folder beside $TOOLS/bin, which goes when the calling subshell ends.
make_scratch() {
    mkdir -p "$TOOLS/bin"
    scratch=$(mktemp -d "$TOOLS/download.XXXXXX")
    # shellcheck disable=SC2064  # the variable may be out of scope when the trap runs
    trap "rm -rf ${scratch@Q}" EXIT
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local generator=()
    if [[ ! -e $1/CMakeCache.txt ]] && have ninja; then
        generator=(-G Ninja)
    fi
    cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
}

# compile FOLDER [TARGET]
compile() {
    cmake --build "$1" --parallel "$JOBS" --target "${2:-all}"
}

# The build that tests run and that clang-tidy reads. It is apart from the user's own, in build/.
# shellcheck disable=SC2034
TEST_BUILD=${GPUFLEET_BUILD:-build-test}

# configure_tests FOLDER SANITIZERS
configure_tests() {
    configure "$1" -DCMAKE_BUILD_TYPE=Debug -DGPUFLEET_TESTS=ON -DGPUFLEET_WERROR=ON \
        -DGPUFLEET_SANITIZE="$2"
}

# run_stages "ALL STAGES" [STAGE...]: calls stage_NAME for each stage named, or for all of them.
# A failure does not stop the later stages, so that one run shows all that is wrong.
run_stages() {
    local known=$1 stage started status failures=0 summary=()
    shift
    for stage; do
        case $stage in -h | --help) usage && return ;; esac
        [[ " $known " == *" $stage "* ]] || usage_error "there is no stage named '$stage'"
    done
    hack/setup test
    # shellcheck disable=SC2086  # a list of words
    (($#)) || set -- $known
    for stage; do
        say "$stage"
        started=$SECONDS
        # Bash ignores `set -e` within a command whose status is tested, so this one's is not.
        set +e
        (set -e && "stage_$stage")
        status=$?
        set -e
        ((status == 0)) || failures=$((failures + 1))
        summary+=("$stage" "$((SECONDS - started))" "$( ((status)) && echo FAILED || echo ok)")
    done
    printf '%-10s %4d s  %s\n' "${summary[@]}"
    ((failures == 0))
}
