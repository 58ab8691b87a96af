//! Where the time went, kernel by kernel.
//!
//! ```
//! use throng::profile::Profiler;
//!
//! let profiler = Profiler::start();
//! // Forces, estimates and batches made on this thread are now timed.
//! println!("{}", profiler.finish());
//! ```

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// What a stretch of time was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// Running a kernel or a CPU loop.
    Kernel,
    /// Compiling a kernel, or choosing between forms of it, on first use.
    Compilation,
    /// Moving data between the host and the device.
    Transfer,
}

/// The timings of everything with one name and activity.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// The kernel or transfer.
    pub name: String,
    /// What the time was spent on.
    pub activity: Activity,
    /// How often it ran.
    pub count: u64,
    /// The time of all runs together.
    pub total: Duration,
    /// The shortest run.
    pub min: Duration,
    /// The longest run.
    pub max: Duration,
    /// The bytes that all runs of a transfer moved.
    pub bytes: u64,
}

impl Entry {
    /// The mean time of a run.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.count as f64)
    }
}

/// What a [`Profiler`] recorded. Printing it gives a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    entries: Vec<Entry>,
    elapsed: Duration,
}

impl Profile {
    /// Kernels, then compilation, then transfers; the costliest of each first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The wall-clock time between starting and finishing the profiler.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The part of the elapsed time that no entry accounts for: the host's own work between
    /// kernels, and whatever else the thread did.
    pub fn unaccounted(&self) -> Duration {
        self.elapsed.saturating_sub(self.recorded())
    }

    /// The fraction of the elapsed time that `entry` took; or of all recorded time, where work on
    /// several threads makes that longer.
    pub fn share(&self, entry: &Entry) -> f64 {
        self.share_of(entry.total)
    }

    fn share_of(&self, time: Duration) -> f64 {
        time.div_duration_f64(self.elapsed.max(self.recorded()).max(Duration::from_nanos(1)))
    }

    fn recorded(&self) -> Duration {
        self.entries.iter().map(|entry| entry.total).sum()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.entries.iter().map(|entry| entry.name.len()).fold(11, usize::max) + 2;
        for group in self.entries.chunk_by(|a, b| a.activity == b.activity) {
            let title = format!("{:?}", group[0].activity);
            let [share, total, count, min, mean, max] =
                ["share", "total", "count", "min", "mean", "max"];
            writeln!(
                f,
                "{title:width$} {share:>6} {total:>9} {count:>8} {min:>9} {mean:>9} {max:>9}"
            )?;
            for entry in group {
                let Entry { name, count, total, min, max, .. } = entry;
                let (share, mean, width) = (100.0 * self.share(entry), entry.mean(), width - 2);
                writeln!(
                    f,
                    "  {name:width$} {share:5.1}% {total:>9.2?} {count:>8} {min:>9.2?} {mean:>9.2?} {max:>9.2?}"
                )?;
            }
        }
        let (title, rest) = ("Unaccounted", self.unaccounted());
        writeln!(f, "{title:width$} {:5.1}% {rest:>9.2?}", 100.0 * self.share_of(rest))?;
        write!(f, "Elapsed {:.2?}", self.elapsed)
    }
}

type Entries = Arc<Mutex<Vec<Entry>>>;

thread_local! {
    static ACTIVE: RefCell<Vec<Entries>> = const { RefCell::new(Vec::new()) };
}

/// Times the work that this thread asks Throng for, until it is finished or dropped.
///
/// While a profiler runs, a GPU is waited for after each launch. Without one, nothing is timed.
/// Profilers may overlap; each sees everything in its own span.
#[derive(Debug)]
#[must_use = "a profiler stops when it is dropped"]
pub struct Profiler {
    entries: Entries,
    started: Instant,
    this_thread: PhantomData<*const ()>,
}

impl Profiler {
    /// Starts recording.
    pub fn start() -> Self {
        let entries = Entries::default();
        ACTIVE.with_borrow_mut(|active| active.push(entries.clone()));
        Self { entries, started: Instant::now(), this_thread: PhantomData }
    }

    /// Stops recording and gives the result.
    pub fn finish(self) -> Profile {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner).clone();
        entries.sort_by_key(|entry| (entry.activity, std::cmp::Reverse(entry.total)));
        Profile { entries, elapsed: self.started.elapsed() }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        // A profiler kept in another thread-local may outlive the list.
        let _ = ACTIVE.try_with(|active| {
            active.borrow_mut().retain(|entries| !Arc::ptr_eq(entries, &self.entries));
        });
    }
}

/// The profilers of one thread, which a worker can be handed to report into.
#[derive(Clone, Debug)]
pub(crate) struct Recorder(Vec<Entries>);

impl Recorder {
    /// The profilers now running on this thread.
    pub(crate) fn current() -> Self {
        Self(ACTIVE.with_borrow(Vec::clone))
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn record(&self, activity: Activity, name: &str, time: Duration) {
        self.record_moving(activity, name, time, 0);
    }

    fn record_moving(&self, activity: Activity, name: &str, time: Duration, bytes: u64) {
        for entries in &self.0 {
            let mut entries = entries.lock().unwrap_or_else(PoisonError::into_inner);
            match entries.iter_mut().find(|entry| entry.activity == activity && entry.name == name)
            {
                Some(entry) => {
                    entry.count += 1;
                    entry.total += time;
                    entry.min = entry.min.min(time);
                    entry.max = entry.max.max(time);
                    entry.bytes += bytes;
                }
                None => {
                    let name = name.to_owned();
                    entries.push(Entry {
                        name,
                        activity,
                        count: 1,
                        total: time,
                        min: time,
                        max: time,
                        bytes,
                    });
                }
            }
        }
    }

    /// Runs `work`, on the host's clock if a profiler is listening.
    pub(crate) fn time<T>(
        &self,
        activity: Activity,
        name: impl fmt::Display,
        work: impl FnOnce() -> T,
    ) -> T {
        let started = self.is_on().then(Instant::now);
        let result = work();
        if let Some(time) = started.map(|started| started.elapsed()) {
            self.record(activity, &name.to_string(), time);
        }
        result
    }

    /// The same for `work` that moves this many `bytes` between the host and the device.
    pub(crate) fn transfer<T>(&self, name: &str, bytes: usize, work: impl FnOnce() -> T) -> T {
        let (started, result) = (self.is_on().then(Instant::now), work());
        if let Some(started) = started {
            self.record_moving(Activity::Transfer, name, started.elapsed(), bytes as u64);
        }
        result
    }
}
