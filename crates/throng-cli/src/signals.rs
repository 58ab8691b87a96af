//! Requests to stop: Ctrl-C, a polite kill, or a terminal that closes.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level;

/// Signals within this many milliseconds of the first are one request. `timeout` sends two, and so
/// does a terminal that closes.
const ONE_REQUEST: u64 = 1000;

/// Counts the requests to stop. The run answers the first, and a second ends the program at once.
pub struct Stop(Arc<Requests>);

struct Requests {
    count: AtomicU32,
    /// A request beyond this many ends the program.
    answered: AtomicU32,
    start: Instant,
    /// Until when a signal repeats the last request, in milliseconds from `start`.
    repeats_until: AtomicU64,
}

impl Requests {
    fn receive(&self, signal: c_int) {
        let now = self.start.elapsed().as_millis() as u64;
        let if_new = |until| (now >= until).then_some(now + ONE_REQUEST);
        if self.repeats_until.fetch_update(SeqCst, SeqCst, if_new).is_ok()
            && self.count.fetch_add(1, SeqCst) >= self.answered.load(SeqCst)
        {
            low_level::exit(128 + signal);
        }
    }
}

impl Stop {
    pub fn listen() -> io::Result<Self> {
        let requests = Arc::new(Requests {
            count: AtomicU32::new(0),
            answered: AtomicU32::new(1),
            start: Instant::now(),
            repeats_until: AtomicU64::new(0),
        });
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up()) {
            let requests = requests.clone();
            // SAFETY: `receive` only reads the clock, uses atomics and calls `_exit`, all of which a
            // signal handler may do, and it cannot panic.
            #[allow(unsafe_code)]
            unsafe { low_level::register(signal, move || requests.receive(signal)) }?;
        }
        Ok(Self(requests))
    }

    pub fn requested(&self) -> bool {
        self.0.count.load(SeqCst) > 0
    }

    /// Takes it on the caller to answer one more request, and gives the test for that request.
    pub fn next_request(&self) -> impl Fn() -> bool {
        let earlier = self.0.count.load(SeqCst);
        self.0.answered.store(earlier + 1, SeqCst);
        move || self.0.count.load(SeqCst) > earlier
    }
}

/// SIGHUP, unless it is being ignored, as it is under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn hang_up() -> Option<c_int> {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<c_int> {
    None
}
