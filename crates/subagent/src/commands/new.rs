//! `subagent new`: writes an agent file that passes `doctor`.

use std::io::{IsTerminal, Write};

use clap::Args;
use subagent_doctor::scalar;
use subagent_format::{Color, Keyword, ToolEntry, split_tool_list};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::text::plain;

const DEFAULT_TOOLS: &str = "Read, Grep, Glob";
const DEFAULT_TURNS: u32 = 20;

#[derive(Args, Default)]
pub struct Arguments {
    /// Lowercase words with hyphens
    pub name: String,
    /// When to use it, as in "a migration is added or changed"
    #[arg(long, value_name = "TEXT")]
    when: Option<String>,
    /// What it is not for, as in "writing migrations"
    #[arg(long, value_name = "TEXT")]
    not_for: Option<String>,
    /// One sentence of role, as in "You check migrations for locks and data loss."
    #[arg(long, value_name = "TEXT")]
    role: Option<String>,
    /// The shape of its answer, as in "one line for each risk"
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Its colour on a terminal
    #[arg(long, value_parser = Color::expect_word)]
    color: Option<Color>,
    /// Put it with your own agents, not the project's
    #[arg(long)]
    user: bool,
}

impl Arguments {
    pub fn named(name: String) -> Arguments {
        Arguments { name, ..Arguments::default() }
    }
}

pub fn run(cli: &Cli, arguments: &Arguments) -> Result<Exit, Failure> {
    let (catalog, name) = (cli.catalog()?, &arguments.name);
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    if !name.split('-').all(is_word) || name.len() > 200 {
        return Err(Failure::usage(format!(
            "`{name}` will not do as a name; use lowercase words with hyphens, such as code-reviewer"
        )));
    }
    let host = &catalog.host;
    let folder =
        if arguments.user { host.claude_dir.clone() } else { host.project.join(".claude") };
    let path = folder.join("agents").join(format!("{name}.md"));
    let agents = catalog.agents(None);
    let taken = agents
        .listed()
        .map(|listed| &listed.agent)
        .find(|agent| subagent_format::fold(&agent.name) == subagent_format::fold(name));
    if let Some(place) = taken
        .map(|agent| agent.place(host))
        .or(path.symlink_metadata().is_ok().then(|| host.show(&path)))
    {
        return Err(Failure::usage(format!(
            "{place} has that name already; edit it, or choose another name"
        )));
    }

    let text = compose(cli, arguments)?;
    let create = || {
        std::fs::create_dir_all(folder.join("agents"))?;
        let mut file = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
            .tempfile_in(folder.join("agents"))?;
        file.write_all(text.as_bytes())?;
        file.persist_noclobber(&path).map_err(|error| error.error)
    };
    create().map_err(|error| Failure::unwritten(host.show(&path), error))?;
    terminal::print(&plain(&host.show(&path)));
    terminal::eprint(&format!(
        "Add its steps there, then try it with: subagent run {name} \"a task\""
    ));
    Ok(Exit::Finished)
}

/// The flag; else what the user types, if there is a terminal; else the default.
fn answer(flag: Option<&String>, question: &str, default: &str) -> String {
    let mut typed = flag.cloned().unwrap_or_default();
    if flag.is_none() && std::io::stdin().is_terminal() {
        terminal::eprint(&format!(
            "{question} {}",
            console::style(format!("[{default}]")).for_stderr().dim()
        ));
        _ = std::io::stdin().read_line(&mut typed);
    }
    let words: Vec<_> = typed.split_whitespace().collect();
    if words.is_empty() {
        default.to_owned()
    } else {
        words.join(" ").trim_end_matches('.').to_owned()
    }
}

fn compose(cli: &Cli, arguments: &Arguments) -> Result<String, Failure> {
    let job = arguments.name.replace('-', " ");
    let when = answer(
        arguments.when.as_ref(),
        "Use this agent when…?",
        &format!("a task calls for the {job}"),
    );
    let when = ["Use when ", "use when ", "when "]
        .iter()
        .find_map(|lead| when.strip_prefix(lead))
        .unwrap_or(&when);
    let not_for = answer(arguments.not_for.as_ref(), "It is not for…?", "work outside that job");
    let role = answer(
        arguments.role.as_ref(),
        "Its role, in one sentence?",
        &format!("You are this project's {job}"),
    );
    let tools = split_tool_list(&answer(
        cli.permissions.tools.as_ref().map(|tools| tools.join(",")).as_ref(),
        "The fewest tools that it needs?",
        DEFAULT_TOOLS,
    ));
    if let Some(unknown) = tools.iter().find(|tool| tool.is_unknown()) {
        return Err(Failure::usage(format!("--tools: {}", unknown.unknown_message())));
    }
    let shape = answer(
        arguments.answer.as_ref(),
        "It should answer with…?",
        "the result first, then a `path:line` for each claim",
    );

    let mut lines = vec![
        format!("name: {}", scalar(&arguments.name)),
        format!("description: {}", scalar(&format!("Use when {when}. NOT for {not_for}."))),
        format!(
            "tools: {}",
            scalar(&tools.iter().map(ToolEntry::canonical).collect::<Vec<_>>().join(", "))
        ),
        format!("maxTurns: {}", cli.run.max_turns.unwrap_or(DEFAULT_TURNS)),
    ];
    lines.extend(cli.run.model.as_ref().map(|model| format!("model: {}", scalar(model))));
    lines.extend(arguments.color.map(|color| format!("color: {color}")));
    Ok(format!(
        "---\n{}\n---\n{role}.\n\nAnswer with {shape}. If there is nothing to report, say so in one line.\n",
        lines.join("\n")
    ))
}
