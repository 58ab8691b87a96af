//! Turns the system's limits on memory and on the size of files into errors, where they would
//! otherwise abort the program and dump its core.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// Makes a write beyond `ulimit -f` fail as one to a full disk does.
pub fn survive_large_files() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
}

/// The system's allocator, which ends the program with an error when it has no more to give.
/// Stable Rust has no other hook for that, and any `Vec` in any dependency may be the one to fail.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn granted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() { out_of_memory(bytes) } else { memory }
}

/// Allocates nothing. Of several threads that run out together, one speaks for all.
#[cold]
fn out_of_memory(bytes: usize) -> ! {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    let mut errors = io::stderr().lock();
    if !REPORTED.swap(true, Ordering::SeqCst) {
        let megabytes = bytes.div_ceil(1_000_000);
        let _ = writeln!(
            errors,
            "error: out of memory: another {megabytes} MB do not fit in memory; use fewer bodies, or \
             allow the program more (see `ulimit -v`)"
        );
    }
    signal_hook::low_level::exit(1)
}

// SAFETY: each method hands its arguments to `System` and gives back its answer, so it keeps the
// same contract, and none unwinds.
#[allow(unsafe_code, unsafe_op_in_unsafe_fn)]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(System.alloc(layout), layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(System.alloc_zeroed(layout), layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(System.realloc(memory, layout, size), size)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        System.dealloc(memory, layout);
    }
}
