//! Compiles the C run-time into the tuner. Generated libraries ship the same files, so a kernel is launched in
//! exactly the way it was timed.

fn main() {
    println!("cargo::rerun-if-changed=assets/runtime");
    cc::Build::new()
        .files(["assets/runtime/launch.c", "assets/runtime/model.c", "assets/runtime/pool.c"])
        .opt_level(2)
        .compile("tensile_runtime");
}
