//! `subagent trust`.

use std::io::IsTerminal;

use console::style;
use subagent_catalog::{Catalog, Grant};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::text::plain;

pub fn run(cli: &Cli, revoke: bool) -> Result<Exit, Failure> {
    let catalog = cli.catalog()?;
    let project = plain(&catalog.host.project.to_string_lossy()).into_owned();
    if revoke {
        let was_trusted = catalog.trust.revoke().map_err(|error| {
            Failure::failed(format!("cannot remove the record of trust: {error}"))
        })?;
        terminal::print(&format!(
            "{project} {} trusted.",
            if was_trusted { "is no longer" } else { "was not" }
        ));
        return Ok(Exit::Finished);
    }
    let grants = catalog.grants();
    if grants.is_empty() {
        terminal::print(&format!("Nothing in {project} needs trust."));
    } else if review(&catalog, &grants)? {
        terminal::print(&format!(
            "Trusted {project}. A change to any of these parts will need trust again."
        ));
    } else {
        return Err(Failure::failed("nothing was trusted"));
    }
    Ok(Exit::Finished)
}

/// Shows the grants and records them, after a question if there is a terminal to ask on.
pub fn review(catalog: &Catalog, grants: &[Grant]) -> Result<bool, Failure> {
    for grant in grants {
        let state = if catalog.trust.accepts(grant) { " (trusted already)" } else { "" };
        terminal::print(&format!(
            "{}{state}",
            style(plain(&catalog.host.show(&grant.file))).bold()
        ));
        grant
            .parts
            .iter()
            .for_each(|(name, value)| terminal::print(&plain(&format!("  {name}: {value}"))));
    }
    if std::io::stdin().is_terminal() {
        terminal::eprint(
            "These can run commands, approve calls or send data elsewhere. Trust them? [y/N]",
        );
        let mut answer = String::new();
        if std::io::stdin().read_line(&mut answer).is_err()
            || !["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
        {
            return Ok(false);
        }
    }
    catalog.trust.record(grants).map_err(|error| {
        Failure::failed(format!(
            "cannot record trust in {}: {error}",
            catalog.host.state_dir.display()
        ))
    })?;
    Ok(true)
}
