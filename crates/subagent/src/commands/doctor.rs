//! `subagent doctor`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use subagent_format::wording::counted;

use subagent_catalog::Catalog;
use subagent_doctor::report::{self, TextOptions};
use subagent_doctor::{Checkup, Ignored, Level, check, repair};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::text::plain;

#[derive(Args, Default)]
pub struct Arguments {
    /// Files, folders of agents or plugins; every scope if there are none
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Mend what can be mended without changing what a file means
    #[arg(long)]
    fix: bool,
    /// Show what --fix would change, and change nothing
    #[arg(long)]
    diff: bool,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show each hint, not just a count
    #[arg(long)]
    hints: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Rules to turn off
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    ignore: Vec<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

pub fn run(cli: &Cli, arguments: &Arguments) -> Result<Exit, Failure> {
    let catalog = cli.catalog()?;
    let ignored = Ignored::load(&catalog, &arguments.ignore).map_err(Failure::usage)?;
    let examine = || check(&catalog, &arguments.paths, &ignored).map_err(Failure::usage);
    let mut checkup = examine()?;
    if arguments.diff {
        return Ok(show_diff(&checkup, &catalog, &ignored));
    }
    let mut could_not_write = false;
    if arguments.fix {
        let mut mended = 0u32;
        for repair in repair(&checkup, &catalog, &ignored) {
            match repair.write() {
                Ok(()) => mended += 1,
                Err(error) => {
                    could_not_write = true;
                    terminal::error(&format!(
                        "{} was not changed: {error}",
                        catalog.host.show(&repair.file.path)
                    ));
                }
            }
        }
        terminal::eprint(&format!("Mended {}.", counted(mended, "file")));
        checkup = examine()?;
    }
    match arguments.format {
        Format::Text => {
            let options = TextOptions {
                shows_hints: arguments.hints || cli.run.verbose,
                is_styled: console::colors_enabled(),
                width: terminal::columns(),
            };
            terminal::print(&report::text(&checkup, &catalog.host, &options));
        }
        Format::Json => terminal::print_json(&report::json(&checkup)),
        Format::Sarif => terminal::print_json(&report::sarif(&checkup, &catalog.host)),
        Format::Github => {
            terminal::print(&plain(&report::github(&checkup, &catalog.host, arguments.hints)))
        }
    }
    let fails = could_not_write
        || checkup.count(Level::Error) > 0
        || (arguments.strict && checkup.count(Level::Warning) > 0);
    Ok(if fails { Exit::Failed } else { Exit::Finished })
}

/// Fails if there is anything to change, as formatters do.
fn show_diff(checkup: &Checkup, catalog: &Catalog, ignored: &Ignored) -> Exit {
    let repairs = repair(checkup, catalog, ignored);
    for repair in &repairs {
        let path = catalog.host.show(&repair.file.path);
        let diff = similar::TextDiff::from_lines(&repair.file.text, &repair.text)
            .unified_diff()
            .header(&path, &path)
            .to_string();
        terminal::print(plain(&diff).trim_end_matches('\n'));
    }
    if repairs.is_empty() { Exit::Finished } else { Exit::Failed }
}
