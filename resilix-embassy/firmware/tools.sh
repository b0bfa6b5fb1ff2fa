# Shared by `run` and `footprint`, which source it from this directory.
#
# CROSS_CARGO replaces `cargo` in builds for the Cortex-M0. QEMU, NM and SIZE name other programs.

target=thumbv6m-none-eabi
built=${CARGO_TARGET_DIR:-target}/$target/release

fail() {
    echo "error: $*" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "$1 is not installed: it comes with $2"
}

need "${QEMU:=qemu-system-arm}" QEMU
need "${NM:=nm}" binutils
need "${SIZE:=size}" binutils
need timeout coreutils
[[ -n ${CROSS_CARGO:-} || -d $(rustc --print target-libdir --target $target) ]] ||
    fail "the Cortex-M0 target is not installed: run 'rustup target add $target'"

# build PROGRAM [RUSTC ARGUMENT]...
build() {
    "${CROSS_CARGO:-cargo}" rustc --quiet --release --target $target --bin "$1" -- "${@:2}"
}

# emulate PROGRAM: its exit status is the firmware's. Time is counted in instructions, and jumps
# when the processor sleeps, so each run is the same and waiting costs nothing.
emulate() {
    timeout 120 "$QEMU" -M microbit -display none -monitor none -serial none -icount shift=6,sleep=off \
        -semihosting-config enable=on,target=native -kernel "$built/$1" </dev/null
}

# memory PROGRAM: prints its bytes of flash and of static RAM.
memory() {
    "$SIZE" "$built/$1" | awk 'NR == 2 { print $1 + $2, $2 + $3 }'
}
