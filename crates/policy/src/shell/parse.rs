//! Walks tree-sitter's syntax tree. It lists the syntax that it understands; any other makes
//! the line unreadable, as does any place where the grammar is known to differ from bash.

use tree_sitter::{Node, Parser};

use super::words::{has_live_syntax, read_word};
use super::{Command, Redirect, Script, Word, wrappers};

const MAX_CHARS: usize = 100_000;
const MAX_TREE_DEPTH: usize = 200;

/// Nodes that only group others.
const STRUCTURE: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "redirected_statement",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "do_group",
    "command_name",
    "concatenation",
    "string",
    "simple_expansion",
    "herestring_redirect",
    "command_substitution",
    "process_substitution",
    "number",
    "file_descriptor",
    "variable_name",
    "special_variable_name",
    "raw_string",
    "heredoc_start",
    "heredoc_end",
];

/// Words that the grammar takes for a program's name, and bash for syntax.
const KEYWORDS: &[&str] = &[
    "coproc", "then", "do", "done", "fi", "else", "elif", "esac", "function", "select", "{", "}",
    "!",
];

/// Bash evaluates what is assigned to these, and an array subscript there can run a command.
const EVALUATED_VARIABLES: &[&str] = &[
    "RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "LINENO", "BASHPID", "PS4", "BASH_ENV",
    "ENV",
];

pub(super) fn parse(text: &str, nesting: usize) -> Script {
    let mut walk =
        Walk { text, script: Script { text: text.to_owned(), ..Script::default() }, read_to: 0 };
    let mut parser = Parser::new();
    let is_ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
    match (is_ready && text.len() <= MAX_CHARS).then(|| parser.parse(text, None)).flatten() {
        None => walk.give_up("it is too long to check"),
        Some(tree) => {
            if tree.root_node().has_error() {
                walk.give_up("its syntax could not be read");
            }
            walk.visit(tree.root_node(), 0);
            walk.check_gap(text.len());
        }
    }
    if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        walk.give_up("it holds a control character");
    }
    wrappers::add_inner_commands(&mut walk.script, nesting);
    if walk.script.all_commands().any(evaluates_its_words) {
        walk.give_up("it has bash evaluate a variable's name or value");
    }
    walk.script
}

/// Builtins that take the name of a variable also evaluate a subscript in it, even a quoted one.
fn evaluates_its_words(command: &Command) -> bool {
    let arguments = command.arguments();
    let is_suspect = |word: &Word| {
        !word.is_literal
            || word.text.contains('[')
            || EVALUATED_VARIABLES.contains(&word.text.as_str())
    };
    let names_a_variable = |word: &Word| word.text.starts_with("-v") || !word.is_literal;
    command.assignments.iter().any(|name| EVALUATED_VARIABLES.contains(&name.as_str()))
        || match command.program() {
            "let" | "mapfile" | "readarray" | "compgen" | "declare" | "typeset" | "local" => true,
            "read" | "getopts" | "wait" | "unset" => arguments.iter().any(is_suspect),
            "printf" => arguments.first().is_some_and(names_a_variable),
            "test" | "[" => arguments.iter().any(names_a_variable),
            _ => false,
        }
}

struct Walk<'a> {
    text: &'a str,
    script: Script,
    /// The end of the last token seen.
    read_to: usize,
}

impl<'a> Walk<'a> {
    fn give_up(&mut self, why: impl Into<String>) {
        self.script.unreadable.get_or_insert_with(|| why.into());
    }

    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node, depth: usize) {
        if depth > MAX_TREE_DEPTH {
            return self.give_up("it nests too deeply to check");
        }
        let source = self.source(node);
        match node.kind() {
            "`" | "``" | "$`" => self.give_up("it uses backticks; write $(…)"),
            "((" => self.give_up("it uses arithmetic"),
            _ if !node.is_named() => {}
            "command" => self.command(node),
            "file_redirect" => self.redirect(node),
            "variable_assignment" if node.parent().is_some_and(|p| p.kind() == "command") => {}
            "variable_assignment" => self.assignment(node.child_by_field_name("name")),
            "for_statement" => self.assignment(node.child_by_field_name("variable")),
            "heredoc_redirect" => self.heredoc(node),
            "heredoc_body" => return self.token(node),
            "word" | "string_content" => {
                if has_live_syntax(source, node.kind() == "string_content") {
                    self.give_up("its quoting could not be followed");
                }
            }
            "comment" => {
                let before = self.text[..node.start_byte()].chars().next_back();
                if before.is_some_and(|c| !" \t\n".contains(c)) {
                    self.give_up("a `#` stands inside a word");
                }
            }
            // Other forms of `${…}` can assign, or evaluate their value as code.
            "expansion"
                if node.child_count() == 3
                    && node.child(1).is_some_and(|n| n.kind() == "variable_name") => {}
            kind if STRUCTURE.contains(&kind) => {}
            kind => self.give_up(format!(
                "it uses syntax that rules cannot check ({})",
                kind.replace('_', " ")
            )),
        }
        if node.child_count() == 0 {
            self.token(node);
        }
        for child in node.children(&mut node.walk()) {
            self.visit(child, depth + 1);
        }
    }

    fn token(&mut self, node: Node) {
        self.check_gap(node.start_byte());
        self.read_to = self.read_to.max(node.end_byte());
    }

    /// The grammar skips escaped blanks that bash keeps as part of a word.
    fn check_gap(&mut self, up_to: usize) {
        let gap = self.text.get(self.read_to..up_to).unwrap_or_default();
        if gap.replace(" \\\n", " ").contains(|c| !" \t\n".contains(c)) {
            self.give_up("its escapes could not be followed");
        }
    }

    fn command(&mut self, node: Node) {
        let mut command = Command::default();
        let mut previous_end = None;
        for child in node.named_children(&mut node.walk()) {
            if let Some(gap) = previous_end.and_then(|end| self.text.get(end..child.start_byte())) {
                let is_joined = gap.is_empty() && !child.kind().ends_with("redirect");
                if is_joined || gap.replace("\\\n", "").contains(|c| !" \t".contains(c)) {
                    self.give_up("its words could not be told apart");
                }
            }
            previous_end = Some(child.end_byte());
            match child.kind() {
                "variable_assignment" => {
                    let name = child.child_by_field_name("name").map(|name| self.source(name));
                    command.assignments.push(name.unwrap_or_default().to_owned());
                }
                "file_redirect" | "herestring_redirect" => {}
                "subshell" => self.give_up("its syntax could not be read"),
                _ => command.words.push(read_word(self.source(child))),
            }
        }
        if let Some(program) = command.words.first() {
            if !program.is_literal {
                self.give_up("the name of a program is computed");
            } else if KEYWORDS.contains(&program.written.as_str()) {
                self.give_up(format!("it uses `{}` where it could not be followed", program.text));
            }
        }
        self.script.commands.push(command);
    }

    fn assignment(&mut self, name: Option<Node>) {
        let name = name.map(|name| self.source(name)).unwrap_or_default();
        self.script
            .commands
            .push(Command { assignments: vec![name.to_owned()], words: Vec::new() });
    }

    fn redirect(&mut self, node: Node) {
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named());
        let operator = operator.map_or("", |operator| operator.kind());
        let cursor = &mut node.walk();
        let mut destinations = node.children_by_field_name("destination", cursor);
        let path = destinations.next().filter(|path| path.kind() != "process_substitution");
        // In `rm >log -rf x`, the grammar gives the redirection what bash gives the command.
        if destinations.next().is_some() || (operator.ends_with('-') && path.is_some()) {
            self.give_up("arguments follow a redirection; put the redirection last");
        }
        let Some(path) = path.map(|path| read_word(self.source(path))) else { return };
        let is_descriptor =
            operator.ends_with('&') && path.text.bytes().all(|b| b.is_ascii_digit());
        let is_stream = ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&path.text.as_str());
        if !is_descriptor && !is_stream {
            self.script.redirects.push(Redirect { writes: operator.contains('>'), path });
        }
    }

    /// The grammar finds only some of the expansions in a here-document, and ends one at any
    /// line that merely starts with its delimiter.
    fn heredoc(&mut self, node: Node) {
        let part = |kind| node.named_children(&mut node.walk()).find(|child| child.kind() == kind);
        let start = part("heredoc_start").map(|start| self.source(start)).unwrap_or_default();
        let body = part("heredoc_body").map(|body| self.source(body)).unwrap_or_default();
        let delimiter = read_word(start).text;
        let is_quoted = delimiter != start;
        let ends_alone = part("heredoc_end").is_some_and(|end| {
            self.source(end) == delimiter
                && self.text[..end.start_byte()].ends_with('\n')
                && self.text[end.end_byte()..].chars().next().is_none_or(|next| next == '\n')
        });
        let first_end = self.text[node.start_byte()..]
            .lines()
            .skip(1)
            .position(|line| line.trim() == delimiter);
        let is_followed = ends_alone
            && first_end.is_some_and(|lines| lines + 1 == self.source(node).matches('\n').count())
            && delimiter.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && node.child_by_field_name("argument").is_none();
        if !is_followed || (!is_quoted && body.contains(['$', '`', '\\'])) {
            self.give_up(
                "its here-document could not be checked; quote the delimiter, as in <<'EOF'",
            );
        }
    }
}
