//! Names the two groups of features that much of the code is conditional on.

fn main() {
    let on = |feature: &str| std::env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
    for (name, features) in [("cpu", ["NDARRAY", "FLEX"]), ("gpu", ["WGPU", "CUDA"])] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if features.into_iter().any(on) {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
