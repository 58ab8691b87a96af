//! Numbered jobs done ahead of need by a few threads, and handed over in order.
//!
//! The threads are our own, because a read may block and Burn computes in rayon's pool.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

/// The results of jobs `0..jobs`. Dropping it waits for the jobs under way and starts no more.
pub(super) struct Prefetch<T> {
    shared: Arc<Shared<T>>,
    workers: Vec<JoinHandle<()>>,
}

struct Shared<T> {
    job: Box<dyn Fn(u64) -> T + Send + Sync>,
    /// The most jobs that may be begun but not yet handed over.
    window: usize,
    queue: Mutex<Queue<T>>,
    done: Condvar,
    room: Condvar,
}

struct Queue<T> {
    handed_over: u64,
    /// The jobs after those, in order. One that is under way has no result yet.
    results: VecDeque<Option<thread::Result<T>>>,
    /// No job from this one on is begun.
    end: u64,
}

impl<T> Queue<T> {
    fn unclaimed(&self) -> Option<u64> {
        Some(self.handed_over + self.results.len() as u64).filter(|&job| job < self.end)
    }
}

type Guard<'a, T> = MutexGuard<'a, Queue<T>>;

impl<T> Shared<T> {
    fn lock(&self) -> Guard<'_, T> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the next job if the window has room, and otherwise waits for `signal`.
    fn work_or_wait<'a>(&'a self, mut queue: Guard<'a, T>, signal: &Condvar) -> Guard<'a, T> {
        let Some(job) = queue.unclaimed().filter(|_| queue.results.len() < self.window) else {
            return signal.wait(queue).unwrap_or_else(PoisonError::into_inner);
        };
        queue.results.push_back(None);
        drop(queue);
        // A panic is raised again when its turn comes, on the thread that wanted the result.
        let result = catch_unwind(AssertUnwindSafe(|| (self.job)(job)));
        let mut queue = self.lock();
        let place = (job - queue.handed_over) as usize;
        queue.results[place] = Some(result);
        if place == 0 {
            self.done.notify_one();
        }
        queue
    }
}

impl<T: Send + 'static> Prefetch<T> {
    pub(super) fn start(
        jobs: u64,
        workers: usize,
        window: usize,
        job: impl Fn(u64) -> T + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            job: Box::new(job),
            window: window.max(1),
            queue: Mutex::new(Queue { handed_over: 0, results: VecDeque::new(), end: jobs }),
            done: Condvar::new(),
            room: Condvar::new(),
        });
        let spawn = |_| {
            let shared = shared.clone();
            // If the system refuses a thread, the others and the caller do its share.
            let started = thread::Builder::new().name("throng-batch".into()).spawn(move || {
                let mut queue = shared.lock();
                while queue.unclaimed().is_some() {
                    queue = shared.work_or_wait(queue, &shared.room);
                }
            });
            started.ok()
        };
        let useful = jobs.saturating_sub(1).min(workers.min(window) as u64);
        Self { workers: (0..useful).map_while(spawn).collect(), shared }
    }
}

impl<T> Iterator for Prefetch<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let mut queue = self.shared.lock();
        if queue.handed_over == queue.end {
            return None;
        }
        // The caller's core is free until its result is ready, so it does jobs too.
        while !matches!(queue.results.front(), Some(Some(_))) {
            queue = self.shared.work_or_wait(queue, &self.shared.done);
        }
        let result = queue.results.pop_front()??;
        queue.handed_over += 1;
        drop(queue);
        if !self.workers.is_empty() {
            self.shared.room.notify_one();
        }
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Drop for Prefetch<T> {
    fn drop(&mut self) {
        self.shared.lock().end = 0;
        self.shared.room.notify_all();
        for worker in self.workers.drain(..) {
            // A worker catches the panics of its jobs, so there is none to pass on.
            let _ = worker.join();
        }
    }
}
