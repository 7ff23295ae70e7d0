//! Reading configuration files, with errors that name them.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use subagent_format::decode;

const MAX_CONFIGURATION_BYTES: u64 = 64 << 20;

/// Configuration that cannot be used. The message says where it is and how to mend it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn at(place: impl Display, problem: impl Display) -> Error {
        Error(format!("{place}: {problem}"))
    }
}

/// `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>, Error> {
    match subagent_disk::read(path, MAX_CONFIGURATION_BYTES) {
        Ok(bytes) => Ok(Some(decode(&bytes).into_owned())),
        Err(error) if subagent_disk::is_absent(&error) => Ok(None),
        Err(error) => Err(Error::at(path.display(), format!("cannot be read: {error}"))),
    }
}

pub(crate) fn parse_json<T: DeserializeOwned>(text: &str, place: impl Display) -> Result<T, Error> {
    serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).map_err(|error| {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
        let advice = match error.is_data() {
            true => "correct or remove that value",
            false => "mend the JSON there (it needs double quotes, and takes no comments or trailing commas)",
        };
        Error(format!("{place}:{}:{}: {problem}; {advice}", error.line(), error.column()))
    })
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    read_text(path)?.map(|text| parse_json(&text, path.display())).transpose()
}

pub fn is_inline_json(value: &str) -> bool {
    value.trim_start().starts_with(['{', '['])
}

/// The value of a flag that takes JSON or the path of a JSON file, with that path.
pub fn json_or_file(
    flag: &str,
    value: &str,
    cwd: &Path,
) -> Result<(String, Option<PathBuf>), Error> {
    if is_inline_json(value) {
        return Ok((value.to_owned(), None));
    }
    let path = cwd.join(value);
    let missing = || Error::at(flag, format!("`{value}` is neither a JSON object nor a file"));
    Ok((read_text(&path)?.ok_or_else(missing)?, Some(path)))
}

/// Every `.md` file at or below `root`, in byte order, and the paths that could not be followed.
pub fn markdown_files(root: &Path) -> (Vec<PathBuf>, Vec<(PathBuf, String)>) {
    let (mut files, mut faults) = (Vec::new(), Vec::new());
    if root.symlink_metadata().is_err() {
        return (files, faults);
    }
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).follow_links(true);
    walk.filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git");
    for entry in walk.build() {
        match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
            Ok(entry) => match entry.path().extension().map(|ending| ending.to_ascii_lowercase()) {
                Some(ending) if ending == "md" => files.push(entry.into_path()),
                Some(ending)
                    if ending == "markdown"
                        || entry
                            .path()
                            .with_extension("")
                            .extension()
                            .is_some_and(|e| e == "md")
                            && ending == "txt" =>
                {
                    faults.push((
                        entry.into_path(),
                        "only files that end in .md are read; rename it".to_owned(),
                    ));
                }
                _ => {}
            },
            Err(error) => faults.extend(unreadable(&error)),
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    (files, faults)
}

fn unreadable(error: &ignore::Error) -> Option<(PathBuf, String)> {
    match error {
        ignore::Error::WithDepth { err, .. } => unreadable(err),
        ignore::Error::WithPath { path, err } => {
            Some((path.clone(), format!("cannot be read: {}", err.io_error()?.kind())))
        }
        _ => None,
    }
}
