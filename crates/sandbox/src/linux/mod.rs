//! Linux: bubblewrap where it works, else Landlock. Both add a seccomp filter.

pub(crate) mod bubblewrap;
pub(crate) mod landlock;
mod seccomp;
