//! Findings for a person, with the source around each.

use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use subagent_catalog::Host;
use subagent_format::wording::counted;

use crate::{Checkup, File, Finding, Level};

pub struct TextOptions {
    pub shows_hints: bool,
    pub is_styled: bool,
    pub width: usize,
}

pub fn text(checkup: &Checkup, host: &Host, options: &TextOptions) -> String {
    let renderer = if options.is_styled { Renderer::styled() } else { Renderer::plain() }
        .term_width(options.width);
    let mut text = String::new();
    let mut hints: BTreeMap<&str, usize> = BTreeMap::new();
    for (file, finding) in checkup.findings() {
        if finding.level == Level::Hint && !options.shows_hints {
            *hints.entry(finding.rule).or_default() += 1;
        } else {
            text += &render(file, finding, &host.show(&file.path), &renderer);
            text += "\n\n";
        }
    }

    let counts = [Level::Error, Level::Warning, Level::Hint]
        .map(|level| counted(checkup.count(level), level.label()));
    text += &format!("Checked {}: {}.", counted(checkup.files.len(), "file"), counts.join(", "));
    let fixable = checkup.findings().filter(|(_, finding)| finding.is_fixable()).count();
    if fixable > 0 {
        text += &format!("\n--fix mends {fixable}; --diff shows how.");
    }
    if !hints.is_empty() {
        let hints: Vec<_> = hints.iter().map(|(rule, count)| format!("{rule} ({count})")).collect();
        text += &format!("\n--hints shows: {}.", hints.join(", "));
    }
    text
}

fn render(file: &File, finding: &Finding, path: &str, renderer: &Renderer) -> String {
    // The renderer spells out the low control characters in titles and source, but nothing else.
    let plain = |text: &str| text.replace(|c: char| c.is_control() && !"\n\r\t".contains(c), "?");
    let level = match finding.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Hint => annotate_snippets::Level::NOTE.with_name("hint"),
    };
    let line_start = file.text[..finding.span.start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = file.text[finding.span.end..]
        .find('\n')
        .map_or(file.text.len(), |newline| finding.span.end + newline);
    let source =
        file.text[line_start..line_end].replace(|c: char| ('\u{80}'..='\u{9f}').contains(&c), "¿");
    let snippet = Snippet::source(source)
        .path(plain(path))
        .line_start(subagent_format::line_and_column(&file.text, line_start).0)
        .annotation(
            AnnotationKind::Primary
                .span(finding.span.start - line_start..finding.span.end - line_start),
        );
    let help = finding.help.as_deref().map(|help| {
        format!("{}{}", plain(help), if finding.is_fixable() { " (--fix does this)" } else { "" })
    });
    let group = Group::with_title(level.primary_title(plain(&finding.message)).id(finding.rule))
        .element(snippet);
    renderer
        .render(&[group.elements(help.map(|help| annotate_snippets::Level::HELP.message(help)))])
}
