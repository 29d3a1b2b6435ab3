//! Links the program at a fixed address on Linux. Relocating it would dirty a megabyte of private
//! memory in every keeper. The stack, the heap and shared libraries are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
