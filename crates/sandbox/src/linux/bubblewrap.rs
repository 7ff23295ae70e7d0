//! Bubblewrap: new namespaces, a root that holds only the view, and overlays on the project.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use subagent_disk::resolve;

use super::seccomp;
use crate::toolchains::SYSTEM;
use crate::{Layer, Variables, View};

const REMEDY: &str = "install the `bubblewrap` package, 0.11 or later";
const ISOLATION: [&str; 12] = [
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--die-with-parent",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "--seccomp",
];
/// This shell is process 1, so when it ends the kernel has ended every other before we look at the
/// layer. The command itself gets a second shell, where signals work as usual.
const INIT: [&str; 5] = ["--", "/bin/sh", "-c", "bash \"$@\"; exit $?", "sh"];

/// The program, and the first of `places` where it can keep an overlay's changes.
pub(crate) fn probe(
    variables: &Variables,
    project: &Path,
    places: &[PathBuf],
) -> Result<(PathBuf, PathBuf), String> {
    let folders = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    let mut candidates =
        folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join("bwrap"));
    let program =
        candidates.find(|program| program.is_file() && !resolve(program).starts_with(project));
    let program = program.ok_or_else(|| format!("bwrap is not on PATH; {REMEDY}"))?;
    let read_only = SYSTEM.iter().map(PathBuf::from).filter(|path| path.exists()).collect();
    let view = View {
        cwd: project.to_owned(),
        home: "/nonexistent".into(),
        projects: vec![project.to_owned()],
        read_only,
        ..View::default()
    };
    let mut complaint = String::new();
    for place in places {
        let attempt = Layer::new(place).and_then(|mut layer| {
            let path = variables.get_key_value("PATH");
            command(&program, &view, &[], &mut layer)?
                .args(["-c", ":"])
                .env_clear()
                .envs(path)
                .stdin(Stdio::null())
                .output()
        });
        match attempt {
            Ok(output) if output.status.success() => return Ok((program, place.clone())),
            Ok(output) => complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            Err(error) => complaint = error.to_string(),
        }
    }
    Err(format!("bwrap does not work here ({complaint}); {REMEDY}, and allow it user namespaces"))
}

/// The mounts, each under the path that it is made at.
#[derive(Default)]
struct Mounts(Vec<(PathBuf, Vec<std::ffi::OsString>)>);

impl Mounts {
    fn add(&mut self, at: &Path, before: &[&dyn AsRef<OsStr>]) {
        let arguments =
            before.iter().map(|argument| argument.as_ref().to_owned()).chain([at.into()]);
        self.0.push((at.to_owned(), arguments.collect()));
    }

    fn bind_read_only(&mut self, path: &Path) {
        self.add(path, &[&"--ro-bind", &path]);
    }
}

pub(crate) fn command(
    program: &Path,
    view: &View,
    hidden: &[&Path],
    layer: &mut Layer,
) -> io::Result<Command> {
    layer.begin_command()?;
    let mounts = mounts(view, hidden, layer)?;
    let mut filter = File::from(memfd_create("seccomp", MemfdFlags::CLOEXEC)?);
    let encode = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    filter.write_all(&seccomp::inside_namespaces()?.iter().flat_map(encode).collect::<Vec<_>>())?;
    filter.rewind()?;

    let mut command = Command::new(program);
    command.args(ISOLATION).arg(filter.as_raw_fd().to_string());
    command.args(mounts.0.iter().flat_map(|(_, arguments)| arguments));
    command.args(["--remount-ro", "/"]);
    command.arg("--chdir").arg(&view.cwd).args(INIT);
    // SAFETY: between fork and exec, this makes one system call and allocates nothing.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || Ok(fcntl_setfd(&filter, FdFlags::empty())?))
    };
    Ok(command)
}

fn mounts(view: &View, hidden: &[&Path], layer: &Layer) -> io::Result<Mounts> {
    let mut mounts = Mounts::default();
    mounts.add(Path::new("/tmp"), &[&"--bind", &layer.temporary()]);
    // Tools keep locks and logs in home, so it is writable, empty and gone after the command.
    if view.home.parent().is_some() {
        mounts.add(&view.home, &[&"--bind", &layer.home()]);
    }

    for path in &view.read_only {
        match fs::read_link(path)
            .ok()
            .filter(|_| view.read_only.iter().any(|other| resolve(path).starts_with(other)))
        {
            // A link such as /bin stays one, so that what is hidden behind it is hidden by both names.
            Some(target) => mounts.add(path, &[&"--symlink", &target]),
            None => mounts.bind_read_only(path),
        }
    }
    view.caches
        .iter()
        .for_each(|cache| mounts.add(cache, &[&"--overlay-src", cache, &"--tmp-overlay"]));
    for (index, project) in view.projects.iter().enumerate() {
        let (upper, work) = (layer.upper(index), layer.work(index));
        fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work))?;
        mounts.add(project, &[&"--overlay-src", project, &"--overlay", &upper, &work]);
    }
    view.writable.iter().for_each(|path| mounts.add(path, &[&"--bind", path]));
    view.git.iter().chain(&view.frozen).for_each(|path| mounts.bind_read_only(path));

    let sockets = host_sockets(view);
    let concealed: Vec<_> =
        hidden.iter().copied().chain(sockets.iter().map(PathBuf::as_path)).collect();
    mounts.0.retain(|(at, _)| !concealed.iter().any(|path| at.starts_with(path)));
    for path in concealed {
        match path.is_dir() {
            true => mounts.add(path, &[&"--perms", &"0000", &"--tmpfs", &path, &"--remount-ro"]),
            // A bound device cannot be opened.
            false => mounts.add(path, &[&"--ro-bind", &"/dev/null"]),
        }
    }
    mounts.0.sort_by_key(|(at, _)| at.components().count());
    clear_planted_links(&mounts, view, layer)?;
    Ok(mounts)
}

/// A read-only mount still lets a socket in it be connected to. An overlay does not.
fn host_sockets(view: &View) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let paths = String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])))
        .collect::<std::collections::BTreeSet<_>>();
    let bound = || [&view.read_only, &view.git, &view.writable].into_iter().flatten();
    paths
        .into_iter()
        .filter(|socket| bound().any(|folder| socket.starts_with(folder)) && socket.exists())
        .collect()
}

/// An earlier command may have left a link in the layer where a mount point is about to be made.
fn clear_planted_links(mounts: &Mounts, view: &View, layer: &Layer) -> io::Result<()> {
    let layered = view
        .projects
        .iter()
        .enumerate()
        .map(|(index, project)| (project.as_path(), layer.upper(index)));
    for (mounted_at, backing) in layered.chain([(Path::new("/tmp"), layer.temporary())]) {
        for below in mounts.0.iter().filter_map(|(at, _)| at.strip_prefix(mounted_at).ok()) {
            let mut path = backing.clone();
            for name in below {
                path.push(name);
                if path.is_symlink() {
                    fs::remove_file(&path)?;
                }
            }
        }
    }
    Ok(())
}
