//! Every seed, and so every finding, as a test.

use std::fs;

#[test]
fn no_seed_breaks_its_target() -> std::io::Result<()> {
    type Target = fn(&[u8]);
    let targets: [(&str, Target); 6] = [
        ("broker", toolbay_fuzz::broker),
        ("repair", toolbay_fuzz::repair),
        ("schemas", toolbay_fuzz::schemas),
        ("manifests", toolbay_fuzz::manifests),
        ("frames", toolbay_fuzz::frames),
        ("packages", toolbay_fuzz::packages),
    ];
    for (name, target) in targets {
        let seeds = fs::read_dir(format!("seeds/{name}"))?.collect::<Result<Vec<_>, _>>()?;
        assert!(!seeds.is_empty());
        for seed in seeds {
            println!("{}", seed.path().display());
            target(&fs::read(seed.path())?);
        }
    }
    Ok(())
}
