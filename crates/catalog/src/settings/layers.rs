//! Where settings come from, lowest first.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::catalog::ProjectFolders;
use crate::files::{json_or_file, read_text};
use crate::{Error, Host, Sources};

/// A value of `--setting-sources`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SettingSource {
    User,
    Project,
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    User,
    /// Any file in the project, since a "local" one can be committed too.
    Project,
    Flag,
    Managed,
}

pub(super) struct Layer {
    pub level: Level,
    pub text: String,
    pub path: Option<PathBuf>,
    /// The file or flag, for messages.
    pub place: String,
    /// Where a rule's `/path` starts, and where its `./path` does.
    pub slash: PathBuf,
    pub relative_to: PathBuf,
}

pub(super) fn read_all(
    host: &Host,
    sources: &Sources,
    project: &ProjectFolders,
) -> Result<Vec<Layer>, Error> {
    let file = |level, path: PathBuf, slash: &Path, relative_to: &Path| -> Result<_, Error> {
        let (place, slash, relative_to) =
            (host.show(&path), slash.to_owned(), relative_to.to_owned());
        Ok(read_text(&path)?.map(|text| Layer {
            level,
            text,
            path: Some(path),
            place,
            slash,
            relative_to,
        }))
    };
    let flag = |place: &str, text: String, slash: &Path| Layer {
        level: Level::Flag,
        text,
        path: None,
        place: place.to_owned(),
        slash: slash.to_owned(),
        relative_to: host.cwd.clone(),
    };

    let mut layers = Vec::new();
    if sources.reads(SettingSource::User) {
        layers.extend(file(
            Level::User,
            host.claude_dir.join("settings.json"),
            &host.claude_dir,
            &host.cwd,
        )?);
    }
    for (source, name) in
        [(SettingSource::Project, "settings.json"), (SettingSource::Local, "settings.local.json")]
    {
        for folder in project.within_root().rev().filter(|_| sources.reads(source)) {
            let in_checkout = project.in_checkout(folder);
            layers.extend(file(
                Level::Project,
                folder.join(".claude").join(name),
                &in_checkout,
                &in_checkout,
            )?);
        }
    }
    for value in &sources.settings {
        let (text, path) = json_or_file("--settings", value, &host.cwd)?;
        let place = path.as_deref().map_or("--settings".to_owned(), |path| host.show(path));
        layers.push(flag(
            &place,
            text,
            path.as_deref().and_then(Path::parent).unwrap_or(&host.cwd),
        ));
    }
    for (place, key, rules) in [
        ("--allowedTools", "allow", &sources.allowed_tools),
        ("--disallowedTools", "deny", &sources.disallowed_tools),
    ] {
        if !rules.is_empty() {
            layers.push(flag(place, json!({"permissions": {key: rules}}).to_string(), &host.cwd));
        }
    }
    for folder in host.managed_dirs.iter().rev() {
        let parts =
            std::fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
        let mut paths: Vec<_> = parts
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|e| e == "json"))
            .collect();
        paths.sort();
        paths.insert(0, folder.join("managed-settings.json"));
        for path in paths {
            layers.extend(file(Level::Managed, path, &host.project, &host.cwd)?);
        }
    }
    Ok(layers)
}
