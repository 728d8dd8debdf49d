//! A cancelled operation leaves what a failed one does.

use sectorlock_container::volume::Integrity;
use sectorlock_container::{
    Allocation, CopyOptions, ErrorKind, GrowOptions, OnProgress, Result, create,
};

use crate::support::*;

/// Cancels `work` at its first report, then at its second, and so on, until it is done before that.
/// `check` sees what each cancelled run has left.
fn cancel_everywhere<T>(work: impl Fn(OnProgress<'_>) -> Result<T>, check: impl Fn()) {
    for last in (0..8).chain((3..).map(|power| 1 << power)) {
        let mut reports = 0;
        let outcome = work(&mut |progress| {
            if reports == last {
                progress.cancel();
            }
            reports += 1;
        });
        let Err(error) = outcome else { return assert!(last > 0 && reports <= last) };
        assert_eq!((error.kind(), reports), (ErrorKind::Cancelled, last + 1), "{error}");
        check();
    }
}

#[test]
fn a_new_file_does_not_appear() {
    let scratch = Scratch::new();
    scratch.file("tree/file", vec![1; 3 << 20]);
    let tagged = quick().with_volume(quick_volume().with_integrity(Integrity::HmacSha256));
    let options = tagged.with_size(16 * MIB).with_source(scratch.path("tree"));
    let (path, copy) = (scratch.path("c"), scratch.path("copy"));
    let holds = |count| assert_eq!(names_in(scratch.root()).len(), count);
    cancel_everywhere(|progress| create(&path, &passphrase(), &options, progress), || holds(1));

    let (payload, copying) = (unlock(&path, &reading()), CopyOptions::new());
    cancel_everywhere(
        |progress| payload.convert(&copy, &passphrase(), &quick(), progress),
        || holds(2),
    );
    let image = scratch.path("image");
    cancel_everywhere(|progress| payload.decrypt_to_file(&image, &copying, progress), || holds(3));
    cancel_everywhere(|progress| payload.check(progress), || {});
    let (container, out) = (payload.open_filesystem().unwrap(), scratch.path("out"));
    cancel_everywhere(|progress| container.get("file", &out, &copying, progress), || holds(4));
}

#[test]
fn a_container_that_is_changed_stays_whole() {
    let scratch = Scratch::new();
    scratch.file("new", vec![2; 3 << 20]);
    let payload = scratch.create("c", &quick().with_size(16 * MIB)).unwrap();
    let container = payload.open_filesystem().unwrap();
    container.write("file", b"old").unwrap();
    cancel_everywhere(
        |progress| container.put(scratch.path("new"), "file", &replacing(), progress),
        || assert!([3, 3 << 20].contains(&container.read("file").unwrap().len())),
    );
    container.close().unwrap();

    let filling = GrowOptions::new().with_allocation(Allocation::Fill);
    cancel_everywhere(
        |progress| payload.grow(24 * MIB, &filling, progress),
        || assert_clean(&payload),
    );
    assert_eq!(payload.open_filesystem().unwrap().read("file").unwrap(), vec![2; 3 << 20]);
}
