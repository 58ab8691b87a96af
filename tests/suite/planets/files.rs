//! Orbital elements, radii and systems in files.

use std::fs;

use throng::Result;
use throng::prelude::*;
use throng::sim::{BodiesFile, BodiesReader, Checkpoint, Events, Orbit, Trajectory};

use super::{CPU, build, system};
use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, host};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        elements_are_read_in_every_form,
        doubtful_elements_are_refused,
        elements_read_back,
        systems_keep_their_names
    );
}

fn read(text: &str) -> Result<Bodies<Cpu>> {
    let folder = tempfile::tempdir().expect("there is room");
    let path = folder.path().join("planets.csv");
    fs::write(&path, text).expect("there is room");
    BodiesReader::new().with_gravitational_constant(4.0).read(path)?.into_bodies(CPU.on())
}

fn elements_are_read_in_every_form() -> Outcome {
    // A polar orbit whose node is along y, at its periapsis over the pole. With mu = 16, its speed there is √24.
    let quarter = std::f64::consts::FRAC_PI_2;
    for text in [
        "mass,a,e,inc_deg,node_deg,peri_deg,mean_anomaly_deg\n3,,,,,,\n1,2,0.5,90,90,90,0\n",
        "name,m,a,e,i,Omega,omega,M\nSun,3,0,0,0,0,0,0\nb,1,2,0.5,90,90,90,360\n",
        "# mass a[au] ecc incl long_node long_peri mean_longitude\n3 0 0 0 0 0 0\n1 2 0.5 90 90 180 180\n",
        "M;a;e;i (°);Ω (°);ω (°);f (°)\n3;;;;;;\n1;2;0,5;90;90;90;0\n",
        &format!(
            "mass,a,e,inc_rad,om_rad,w_rad\n3,nan,nan,nan,nan,nan\n1,2,0.5,{quarter},{quarter},{quarter}\n"
        ),
    ] {
        let ([x, v, masses], speed) = (read(text)?.to_vecs()?, 24f64.sqrt());
        assert_eq!(masses, [3.0, 1.0]);
        CPU.check(
            &[x, v].concat(),
            &[0.0, 0.0, -0.25, 0.0, 0.0, 0.75, 0.0, 0.25 * speed, 0.0, 0.0, -0.75 * speed, 0.0],
        );
    }
    for (eccentricity, mean) in [(0.0, 1.0), (0.9, -2.5), (3.0, 40.0)] {
        let orbit = Orbit { eccentricity, ..Orbit::default() }.with_mean_anomaly(mean);
        CPU.check(&[orbit.mean_anomaly()], &[mean]);
    }
    Ok(())
}

fn doubtful_elements_are_refused() -> Outcome {
    for (text, cause) in [
        ("mass,a,e,inc\n1,0,0,0\n0,1,0.1,2\n", "inc_deg or inc_rad"),
        ("mass,a,e\n0.001,1,0.1\n0.001,2,0.1\n", "central body first"),
        ("mass,a,e\n1,,\n0,1,\n", "body 2 lacks"),
        ("mass,a,e\n1,0,0\n0,1,1.5\n", "e = 1.5"),
        ("mass,a,ma_deg,ta_deg\n1,0,0,0\n0,1,5,5\n", "the same angle"),
        ("mass,a,vx\n1,0,0\n0,1,1\n", "`vx` cannot be used"),
        ("system,mass,x,y\na,1,0,0\nb,1,0,0\nb,1,1,0\n", "system `b` has 2"),
    ] {
        assert_refused(read(text), &[cause]);
    }
    Ok(())
}

fn elements_read_back() -> Outcome {
    let (folder, start) = (
        tempfile::tempdir()?,
        build(&CPU, 1, &system([(1e-3, 1.0), (0.0, 2.0)], 0.1, 1))?.centred()?,
    );
    let path = folder.path().join("elements.csv");
    let mut sim = Simulation::new(start, Gravity::new(), Leapfrog::new(0.01))?;
    let mut file = Trajectory::create(&path)?.with_elements(1.0)?;
    sim.frames(10).take(3).try_for_each(|frame| file.push(&frame?))?;
    file.finish()?;
    let back: Bodies<Cpu> = BodiesFile::read(&path)?.into_bodies(CPU.on())?;
    CPU.check_to(&back.to_vecs()?.concat(), &sim.bodies().to_vecs()?.concat(), 1e-12);
    assert_eq!(back.radii().map(host), Some(vec![0.1; 3]));
    assert_refused(Trajectory::create(folder.path().join("a.npz"))?.with_elements(1.0), &[".csv"]);
    Ok(())
}

fn systems_keep_their_names() -> Outcome {
    let start =
        read("system,mass,x,y,vx\nKepler 11,1,0,0,0\n=7,1,0,0,0\nKepler 11,0,1,0,0\n=7,0,1,0,1\n")?;
    let (folder, force, rule) =
        (tempfile::tempdir()?, Gravity::new().with_constant(0.0), Leapfrog::new(0.5));
    let [saved, events, last] =
        ["saved", "events.csv", "last.csv"].map(|name| folder.path().join(name));
    let mut sim =
        Simulation::new(start, force, rule)?.with_events(Events::new().stop_beyond(2.25))?;
    sim.run(9)?;
    sim.checkpoint()?.write(&saved)?;
    let sim =
        Simulation::<Cpu, _, _>::resume(&Checkpoint::read(&saved)?, force, rule, &CPU.device)?;
    sim.write_events(&events)?;
    let text = fs::read_to_string(events)?;
    let time = text
        .strip_prefix("time,kind,body,other,system\n")
        .and_then(|row| row.strip_suffix(",escape,3,,'=7\n"));
    CPU.check(&[time.ok_or(text.clone())?.parse()?], &[1.25]);
    sim.bodies().write_csv(&last)?;
    let back = read(&fs::read_to_string(last)?)?;
    assert_eq!(
        (back.systems(), host(back.positions())),
        (2, vec![0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 2.5, 0.0])
    );
    Ok(())
}
