//! Events as the arrays of a checkpoint, and as CSV.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use throng_io::bodies::csv_text;
use throng_io::{AtomicFile, FileError};

use super::conductor::{Conductor, History};
use super::{Event, EventKind, Events};
use crate::sim::run::Run;
use crate::sim::{Bodies, ForceLaw};
use crate::{Error, Result, ThrongBackend};

/// A kind is stored as its place here.
const KINDS: [EventKind; 4] =
    [EventKind::Collision, EventKind::Escape, EventKind::Approach, EventKind::Failure];

/// What is not there is stored as −1.
fn number(value: Option<usize>) -> f64 {
    value.map_or(-1.0, |value| value as f64)
}

fn whole(number: f64) -> Option<usize> {
    (number >= 0.0).then_some(number as usize)
}

impl<B: ThrongBackend> Conductor<B> {
    /// The name of the array that a checkpoint has if its run looks for events.
    pub(in crate::sim) const SETTINGS: &'static str = "event settings";

    /// The arrays of a checkpoint, which are empty for a run without events.
    pub(in crate::sim) fn arrays(&self) -> [(&'static str, Vec<f64>); 3] {
        let settings = self.settings.map(|events @ Events { collision, escape, approach }| {
            let stops = [
                collision,
                escape.map(|set| set.0),
                approach.map(|set| set.0),
                Some(self.is_fresh),
            ];
            [&stops.map(|stops| number(stops.map(usize::from)))[..], &events.distances()].concat()
        });
        let row = |&Event { time, kind, body, other, system }: &Event| {
            [
                time,
                number(KINDS.iter().position(|&known| known == kind)),
                body as f64,
                number(other),
                system as f64,
            ]
        };
        [
            (Self::SETTINGS, settings.unwrap_or_default()),
            ("events", self.history.events.iter().flat_map(row).collect()),
            (
                "stops",
                self.history
                    .stops
                    .values()
                    .flat_map(|&(event, time)| [event as f64, time])
                    .collect(),
            ),
        ]
    }

    /// Goes on from those `arrays`.
    pub(in crate::sim) fn restored(
        arrays: &BTreeMap<String, Vec<f64>>,
        run: &mut Run<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<Self> {
        let (mut this, array) =
            (Self::new(), |name: &str| arrays.get(name).map_or(&[][..], Vec::as_slice));
        let damaged = || Error::State("the checkpoint's events do not fit its bodies".into());
        let [collision, escape, approach, is_fresh, near, far] = match array(Self::SETTINGS) {
            [] => return Ok(this),
            settings => settings.try_into().map_err(|_| damaged())?,
        };
        let stops = |number: f64| whole(number).map(|stops| stops > 0);
        let settings = Events {
            collision: stops(collision),
            escape: stops(escape).zip(Some(far)),
            approach: stops(approach).zip(Some(near)),
        };
        this.set(settings, run, force)?;
        let event = |&[time, kind, body, other, system]: &[f64; 5]| {
            let system = whole(system).filter(|&system| system < run.bodies.systems())?;
            Some(Event {
                time,
                kind: *KINDS.get(whole(kind)?)?,
                body: whole(body)?,
                other: whole(other),
                system,
            })
        };
        let events: Vec<_> = array("events")
            .as_chunks()
            .0
            .iter()
            .map(event)
            .collect::<Option<_>>()
            .ok_or_else(damaged)?;
        let stop = |&[event, time]: &[f64; 2]| {
            Some((events.get(whole(event)?)?.system, (whole(event)?, time)))
        };
        let stops = array("stops")
            .as_chunks()
            .0
            .iter()
            .map(stop)
            .collect::<Option<_>>()
            .ok_or_else(damaged)?;
        (this.history, this.is_fresh) = (History { events, stops }, is_fresh > 0.0);
        Ok(this)
    }

    /// Replaces `path` by the events so far, of a run that has these `bodies`.
    #[inline(never)]
    pub(in crate::sim) fn write(&self, path: &Path, bodies: &Bodies<B>) -> Result<()> {
        let (mut file, systems) = (AtomicFile::create(path)?, bodies.system_names());
        let write = |out: &mut dyn Write| -> io::Result<()> {
            writeln!(
                out,
                "time,kind,body,other{}",
                if systems.is_some() { ",system" } else { "" }
            )?;
            for Event { time, kind, body, other, system } in &self.history.events {
                write!(
                    out,
                    "{time:?},{kind},{body},{}",
                    other.map_or(String::new(), |other| other.to_string())
                )?;
                systems
                    .iter()
                    .try_for_each(|names| write!(out, ",{}", csv_text(&names[*system])))?;
                writeln!(out)?;
            }
            out.flush()
        };
        write(&mut BufWriter::new(&mut file))
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(file.commit()?)
    }
}
