//! Rebuilds the crate when a file is added to `map/`, which `rust-embed` alone does not detect.

fn main() {
    println!("cargo::rerun-if-changed=map");
}
