//! Which files to examine: every scope, or those below some paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_catalog::{AgentTree, Catalog, Plugin, Scope, markdown_files};

use crate::File;

/// Files that document a folder of agents, and are not meant to be one.
const DOCUMENTS: [&str; 6] = ["readme", "changelog", "license", "contributing", "claude", "agents"];
const AGENT_KEYS: [&str; 4] = ["tools", "maxTurns", "permissionMode", "mcpServers"];

pub(crate) fn files_of(catalog: &Catalog, paths: &[PathBuf]) -> Result<Vec<File>, String> {
    let mut trees = if paths.is_empty() { catalog.agent_trees() } else { Vec::new() };
    let mut files = Vec::new();
    let own_folders = [catalog.config_root().join(".claude"), catalog.host.claude_dir.clone()];
    for folder in own_folders.iter().filter(|_| paths.is_empty()) {
        files.extend(agents_among_skills(&folder.join("skills")));
    }
    for given in paths {
        let path = catalog.host.cwd.join(given).components().collect::<PathBuf>();
        if !path.exists() {
            return Err(format!("{} does not exist", given.display()));
        } else if is_plugin(&path) {
            trees.extend(trees_of_plugin(&path, catalog)?);
            files.extend(agents_among_skills(&path.join("skills")));
        } else if path.join(".claude/agents").is_dir() {
            trees.push(plain_tree(path.join(".claude/agents")));
        } else {
            files.extend(files_below(&path, catalog)?);
        }
    }
    for tree in trees.into_iter().map(Arc::new) {
        let (found, faults) = markdown_files(&tree.root);
        files.extend(found.iter().map(|path| File::read(path, &tree)));
        files.extend(faults.into_iter().map(|(path, why)| File::unreadable(&path, &tree, why)));
    }
    files.retain(|file| !is_document(file));
    Ok(files)
}

/// Files in a skills folder that set what only an agent can.
fn agents_among_skills(folder: &Path) -> Vec<File> {
    let tree = Arc::new(plain_tree(folder.to_owned()));
    let is_candidate =
        |path: &&PathBuf| path.ends_with("SKILL.md") || path.parent() == Some(folder);
    let has_agent_key = |file: &File| {
        file.parsed
            .fields
            .iter()
            .any(|field| AGENT_KEYS.contains(&&file.text[field.key_span.clone()]))
    };
    markdown_files(folder)
        .0
        .iter()
        .filter(is_candidate)
        .map(|path| File::read(path, &tree))
        .filter(has_agent_key)
        .collect()
}

fn is_document(file: &File) -> bool {
    let stem = file.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    file.name.is_none() && file.parsed.fields.is_empty() && DOCUMENTS.contains(&stem.as_str())
}

fn is_plugin(folder: &Path) -> bool {
    folder.join(".claude-plugin/plugin.json").exists()
}

fn plain_tree(root: PathBuf) -> AgentTree {
    AgentTree { root, scope: Scope::Project, plugin: None }
}

fn trees_of_plugin(root: &Path, catalog: &Catalog) -> Result<Vec<AgentTree>, String> {
    let plugin = Plugin::open(&subagent_disk::resolve(root), None, &catalog.host)
        .map_err(|error| error.to_string())?;
    Ok(AgentTree::of_plugin(&Arc::new(plugin)))
}

/// A plugin's agent is judged as that plugin's, and its commands and documents not at all.
fn files_below(path: &Path, catalog: &Catalog) -> Result<Vec<File>, String> {
    let own_tree = Arc::new(plain_tree(path.to_owned()));
    let mut plugins: BTreeMap<PathBuf, Vec<Arc<AgentTree>>> = BTreeMap::new();
    let (found, faults) = markdown_files(path);
    let mut files: Vec<_> =
        faults.into_iter().map(|(path, why)| File::unreadable(&path, &own_tree, why)).collect();
    if path.is_file() && found.is_empty() && files.is_empty() {
        files.push(File::unreadable(
            path,
            &own_tree,
            "only files that end in .md are read; rename it".to_owned(),
        ));
    }
    for in_one_folder in found.chunk_by(|a, b| a.parent() == b.parent()) {
        let root = in_one_folder[0]
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.ends_with(".claude"))
            .find(|folder| is_plugin(folder));
        if let Some(root) = root.filter(|root| !plugins.contains_key(*root)) {
            plugins.insert(
                root.to_owned(),
                trees_of_plugin(root, catalog)?.into_iter().map(Arc::new).collect(),
            );
        }
        for file in in_one_folder {
            let in_plugin = |root: &Path| {
                plugins[root]
                    .iter()
                    .find(|tree| subagent_disk::resolve(file).starts_with(&tree.root))
            };
            let tree = root.map_or(Some(&own_tree), |root| {
                in_plugin(root).or((file == path
                    || file.parent().is_some_and(|folder| folder.ends_with("agents")))
                .then_some(&own_tree))
            });
            files.extend(tree.map(|tree| File::read(file, tree)));
        }
    }
    Ok(files)
}
