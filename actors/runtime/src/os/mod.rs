//! All that differs between Linux and macOS.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod native;
mod signals;

pub use nix::unistd::Pid;

pub use self::native::{
    LINK_OPENER, become_subreaper, current_executable, read_argv, set_mmap_threshold, set_process_name,
    total_memory,
};
pub use self::signals::create_signal_pipe;

/// Every process below `root`, parents first.
pub fn list_descendants(root: Pid) -> Vec<Pid> {
    let mut others: Vec<_> = native::list_processes()
        .into_iter()
        .filter_map(|pid| Some((pid, native::get_parent_pid(pid)?)))
        .collect();
    let mut tree = vec![root];
    let mut visited = 0;
    while let Some(&next) = tree.get(visited) {
        tree.extend(others.extract_if(.., |(_, parent)| *parent == next).map(|(pid, _)| pid));
        visited += 1;
    }
    tree.split_off(1)
}

/// Every other process that began with `entry`, such as `NAME=value`, in its environment.
pub fn find_by_env_entry(entry: &str) -> Vec<Pid> {
    let has_entry =
        |pid| native::read_environment(pid).split(|byte| *byte == 0).any(|other| other == entry.as_bytes());
    native::list_processes().into_iter().filter(|pid| *pid != Pid::this() && has_entry(*pid)).collect()
}

/// Whether an agent started this process. One that cannot be traced counts as an agent's.
pub fn is_under_keeper(pid: i32) -> bool {
    let mut pid = Pid::from_raw(pid);
    if native::get_parent_pid(pid).is_none() {
        return true;
    }
    while let Some(parent) = native::get_parent_pid(pid).filter(|parent| parent.as_raw() > 1) {
        if is_keeper(parent) {
            return true;
        }
        pid = parent;
    }
    false
}

/// Checks the argv of `pid`, so that keepers started by an earlier daemon are recognized too.
fn is_keeper(pid: Pid) -> bool {
    native::read_argv(pid).split(|byte| *byte == 0).skip(1).take(2).eq([b"keeper".as_slice(), b"hold"])
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn descendants_include_child() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert!(list_descendants(Pid::this()).contains(&Pid::from_raw(child.id().cast_signed())));
        child.wait().unwrap();
    }

    #[test]
    fn missing_process_counts_as_under_keeper() {
        assert!(is_under_keeper(i32::MAX));
    }
}
