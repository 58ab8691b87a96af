//! A made-up survey of birds, with the faults of a real one.

use std::io::Write;

use rand::RngExt;
use rand_distr::StandardNormal;
use throng::Key;
use throng::batch::Table;

/// The species lie far enough apart for about 95% to be told rightly.
pub fn birds() -> crate::Result<Table> {
    let (mut file, mut rng) = (tempfile::NamedTempFile::new()?, Key::new(1).rng());
    writeln!(file, "wing_mm,mass_g,habitat,species")?;
    let kinds = [
        ("wren", 49.0, 10.0, "wood"),
        ("robin", 73.0, 18.0, "wood"),
        ("sparrow", 78.0, 28.0, "town"),
    ];
    for (species, wing, mass, habitat) in kinds.into_iter().cycle().take(900) {
        let mut cell = |mean: f64, gap: &str| match rng.random_bool(0.1) {
            true => gap.to_owned(),
            false => format!("{:.1}", mean * (1.0 + 0.1 * rng.sample::<f64, _>(StandardNormal))),
        };
        let (wing, mass) = (cell(wing, ""), cell(mass, "NA"));
        let habitat = [habitat, habitat, "garden", "?"][rng.random_range(0..4)];
        writeln!(file, "{wing},{mass},{habitat},{species}")?;
    }
    Ok(Table::open(file.path())?)
}
