# For scripts that act as a user would: makes `$outside`, a directory beyond the checkout that is removed
# at exit. Builds there share the workspace's target directory and profile, and so most of its work.
checkout=$PWD
CARGO_TARGET_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
outside=$(mktemp --directory)
trap 'rm -rf "$outside"' EXIT
mkdir "$outside/.cargo"
awk '/^\[/ { profile = /^\[profile\.dev/ } profile' Cargo.toml >"$outside/.cargo/config.toml"

# Enters a new project named $1, which has the README's dependencies and takes resilix-tokio from $2.
new_project() {
    mkdir --parents "$outside/$1/src"
    cd "$outside/$1"
    cp "$checkout/Cargo.lock" .
    cat >Cargo.toml <<END
[package]
name = "$1"
edition = "2024"

[dependencies]
resilix-tokio = { $2 }
tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
END
}
