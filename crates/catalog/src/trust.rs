//! Which of a project's grants the user has agreed to.
//!
//! A record holds one digest for each file's grants, so a change to them withdraws trust from
//! that file, even in the middle of a run, while edits to prompts and restrictions do not.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use subagent_format::wording::quoted_names;

use crate::files::read_json;
use crate::{Error, Host};

const FORMAT_VERSION: u32 = 1;

/// The parts of one file that would let a project do more than talk.
#[derive(Debug, Clone)]
pub struct Grant {
    pub file: PathBuf,
    pub parts: Map<String, Value>,
}

impl Grant {
    /// `None` where the file grants nothing.
    pub(crate) fn of<'a>(
        file: &Path,
        parts: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Option<Grant> {
        let is_empty = |value: &Value| match value {
            Value::Array(items) => items.is_empty(),
            Value::Object(keys) => keys.is_empty(),
            other => other.is_null(),
        };
        let parts = parts.into_iter().filter(|(_, value)| !is_empty(value));
        let parts: Map<_, _> = parts.map(|(name, value)| (name.to_owned(), value)).collect();
        (!parts.is_empty()).then(|| Grant { file: file.to_owned(), parts })
    }

    fn digest(&self) -> String {
        let mut parts = Value::Object(self.parts.clone());
        parts.sort_all_objects();
        digest(format!("{}\0{parts}", self.file.display()).as_bytes())
    }

    /// The notice for a run that goes on without it.
    pub fn left_out(&self, host: &Host) -> String {
        format!(
            "{}: {} left out, because this project is not trusted with it; review it with `subagent trust`",
            host.show(&self.file),
            quoted_names(self.parts.keys())
        )
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    project: String,
    digests: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Trust {
    record_path: PathBuf,
    project: PathBuf,
    digests: BTreeSet<String>,
    /// Everything at or below this folder is trusted for this run.
    trusted_now: Option<PathBuf>,
}

impl Trust {
    pub(crate) fn load(host: &Host, trusted_now: Option<PathBuf>) -> Result<Trust, Error> {
        let name = digest(host.project.as_os_str().as_encoded_bytes());
        let record_path = host.state_dir.join("trust").join(name).with_extension("json");
        let record = read_json::<Record>(&record_path)
            .map_err(|error| Error(format!("{error}, or delete the file")))?;
        if record.as_ref().is_some_and(|record| record.version > FORMAT_VERSION) {
            return Err(Error::at(
                record_path.display(),
                "written by a newer subagent; upgrade, or delete the file",
            ));
        }
        let digests = record.map(|record| record.digests).unwrap_or_default();
        Ok(Trust { record_path, project: host.project.clone(), digests, trusted_now })
    }

    pub fn accepts(&self, grant: &Grant) -> bool {
        self.trusted_now.as_ref().is_some_and(|folder| grant.file.starts_with(folder))
            || (!self.digests.is_empty() && self.digests.contains(&grant.digest()))
    }

    /// Adds to the record, so that what was trusted from another folder or branch stays trusted.
    pub fn record(&self, grants: &[Grant]) -> io::Result<()> {
        let digests =
            self.digests.iter().cloned().chain(grants.iter().map(Grant::digest)).collect();
        let record = Record {
            version: FORMAT_VERSION,
            project: self.project.display().to_string(),
            digests,
        };
        self.record_path.parent().map_or(Ok(()), subagent_disk::create_private_folder)?;
        subagent_disk::write_atomically(&self.record_path, &serde_json::to_vec_pretty(&record)?)
    }

    /// Says whether there was a record.
    pub fn revoke(&self) -> io::Result<bool> {
        match std::fs::remove_file(&self.record_path) {
            Err(error) if subagent_disk::is_absent(&error) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}
