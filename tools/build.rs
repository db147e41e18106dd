fn main() {
    // Cargo tracks the files that `rust-embed` includes, but would not notice a new one.
    println!("cargo::rerun-if-changed=page");
}
