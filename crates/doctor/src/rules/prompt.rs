//! The body, which is the system prompt.

use subagent_format::Key;

use super::{Check, Rule};
use crate::File;
use crate::Level::Hint;
use crate::finding::Lint;
use crate::prose::{Prose, pattern};

const MAX_PERSONA_WORDS: usize = 60;

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "unseen-conversation",
        level: Hint,
        about: "A reference to the conversation, which a subagent never sees.",
        check: Check::English(unseen_conversation),
    },
    Rule {
        name: "long-persona",
        level: Hint,
        about: "An opening of over 60 words on who the agent is.",
        check: Check::English(long_persona),
    },
    Rule {
        name: "no-answer-shape",
        level: Hint,
        about: "A body that never says what the agent should hand back.",
        check: Check::English(no_answer_shape),
    },
];

fn unseen_conversation(_: &File, prose: &Prose, lint: &mut Lint) {
    if !prose.has_any(&["conversation", "chat", "discussed"]) {
        return;
    }
    let reference = pattern!(
        r"\b(review|read|check|analyze|analyse|scan|based on|from|given) (the|our) (current |previous |prior |entire |full )?(conversation|chat)( history| so far| above|[.,]|\r?\n)"
        r"|\b(earlier in|so far in) (the|this|our) (conversation|chat)\b|\bas (we )?discussed (earlier|above|previously)\b"
    );
    if let Some(span) = prose.find(reference) {
        lint.report(span, "a subagent sees only its task, never the conversation")
            .help("say in the description what the caller must pass on");
    }
}

fn long_persona(_: &File, prose: &Prose, lint: &mut Lint) {
    let Some(start) = prose.body[..prose.body.floor_char_boundary(200)].find("you are a") else {
        return;
    };
    let opening = prose.body[start..].lines().next().unwrap_or_default();
    let credentials = pattern!(
        r"\b(expert|expertise|senior|elite|master|mastery|years of|world-class|specializing|specialist|deep knowledge)\b"
    );
    let words = opening.split_whitespace().count();
    if words > MAX_PERSONA_WORDS && credentials.find_iter(opening).count() >= 2 {
        lint.report(
            prose.in_file(start..start + opening.len()),
            format!("{words} words on who the agent is, paid for on every turn"),
        )
        .help("one sentence of role is enough; spend the words on steps and checks");
    }
}

fn no_answer_shape(file: &File, prose: &Prose, lint: &mut Lint) {
    let shape = pattern!(
        r"(?m)^(#+ |\*\*)[^\n]{0,40}\b(outputs?|reports?|reporting|responses?|deliverables?|returns?|results?|answers?|summary|format|template|handoff)\b"
        r"|\b(outputs?|reports?|responses?|answers?|findings) (format|template|structure|style|should|must)|\b(return|report|respond|reply|answer|end|output|present|conclude|finish)\b[^.\n]{0,60}"
        r"(\b(with|as|in|only|json|list|table|summary|findings|line)\b|:\r?$)|\b((delivery|completion) (notification|message|package|summary|report)|(system|final) delivery|approval criteria|deliverables?|print:|provide:|output:|your (output|report|response|answer))"
    );
    if !prose.body.trim().is_empty()
        && file.agent().output_schema.is_none()
        && !shape.is_match(&prose.body)
    {
        lint.report(
            file.key_span(Key::Name),
            "the body never says what to hand back, and that is all the caller gets",
        )
        .help("end it with the shape of the answer, and allow a short one");
    }
}
