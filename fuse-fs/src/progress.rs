//! Progress bars, shown on a terminal once work has lasted a second.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, WeakProgressBar};
use parking_lot::Mutex;
use sectorlock_container::{OnProgress, Progress};

const DELAY: Duration = Duration::from_secs(1);
const FRAME: Duration = Duration::from_millis(100);

const WAITING: &str = "{spinner} {msg}";
const COUNTING: &str = "{spinner} {msg} {bytes}, {bytes_per_sec}";
const MEASURED: &str = "{msg} [{wide_bar}] {bytes} of {total_bytes}, {eta} left";

/// The bar that was started last.
static LATEST: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Changes what the running spinner says, from any thread.
pub(crate) fn rename(what: String) {
    if let Some(bar) = LATEST.lock().as_ref().and_then(WeakProgressBar::upgrade) {
        bar.set_message(what);
    }
}

/// Takes the running bar off the screen for good, so that it overwrites nothing that is printed next.
pub(crate) fn clear() {
    if let Some(bar) = LATEST.lock().as_ref().and_then(WeakProgressBar::upgrade) {
        bar.finish_and_clear();
    }
}

/// Runs `work`, and shows the progress that it reports.
pub(crate) fn with_progress<T>(work: impl FnOnce(OnProgress<'_>) -> T) -> T {
    let display = Display::start("working");
    let mut shown = None;
    work(&mut |progress: Progress| {
        let template = match (progress.total, progress.done) {
            (Some(1..), _) => MEASURED,
            (_, 0) => WAITING,
            _ => COUNTING,
        };
        if shown.replace((progress.stage, template)) != Some((progress.stage, template)) {
            display.bar.reset();
            display.bar.set_style(style(template));
            display.bar.set_message(progress.stage.to_string());
        }
        display.bar.update(|state| {
            state.set_len(progress.total.unwrap_or(0));
            state.set_pos(progress.done);
        });
    })
}

/// Runs `work`, which cannot tell how far it is, and shows that it goes on.
pub(crate) fn with_spinner<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let _display = Display::start(what);
    work()
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    style.progress_chars("=> ").tick_chars(r"-\|/ ")
}

/// A bar with the thread that reveals and animates it. Both are gone after a drop.
struct Display {
    bar: ProgressBar,
    animator: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Display {
    fn start(what: &str) -> Self {
        let bar = ProgressBar::hidden().with_style(style(WAITING)).with_message(what.to_owned());
        *LATEST.lock() = Some(bar.downgrade());
        let animator = io::stderr().is_terminal().then(|| animate(bar.clone())).flatten();
        Self { bar, animator }
    }
}

fn animate(bar: ProgressBar) -> Option<(Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = mpsc::channel();
    let thread = thread::Builder::new().spawn(move || {
        let still_working = |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        if still_working(DELAY) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while still_working(FRAME) {
                bar.tick();
            }
        }
    });
    Some((stop, thread.ok()?))
}

impl Drop for Display {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.animator.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}
