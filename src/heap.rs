//! Has the C library give large buffers back to the system.

/// For a process that runs for weeks. After an outage rows travel in batches of megabytes. Once
/// glibc has freed a buffer of that size, it takes the next from the heap of whichever thread asks,
/// and keeps it there: memory would climb with each long outage. Setting the threshold stops it
/// from moving.
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointer, and the callers have not yet started a second thread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
