//! A seeded property: whatever the files, the settings and the chain of delegation, no agent gets
//! a right that the user did not give.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::support::*;

const TOOLS: &[&str] = &["Read", "Write", "Edit", "Write(open/**)", "Bash", "Bash(touch:*)"];
const DENIALS: &[&str] = &["Write", "Bash", "Edit(open/**)", "Read(notes)", "Bash(touch *)"];
const MODES: &[&str] = &["plan", "dontAsk", "default", "acceptEdits", "bypassPermissions"];

#[derive(Debug, Clone)]
struct File {
    tools: Option<Vec<&'static str>>,
    names_its_child: bool,
    denials: Vec<&'static str>,
    mode: Option<usize>,
    has_memory: bool,
}

#[derive(Debug, Clone)]
struct User {
    mode: Option<usize>,
    allows: Vec<&'static str>,
    denials: Vec<&'static str>,
    trusts: bool,
}

fn file() -> impl Strategy<Value = File> {
    let parts = (
        prop::option::of(subsequence(TOOLS, 0..4)),
        any::<bool>(),
        subsequence(DENIALS, 0..2),
        prop::option::weighted(0.3, 0..MODES.len()),
        any::<bool>(),
    );
    parts.prop_map(|(tools, names_its_child, denials, mode, has_memory)| File {
        tools,
        names_its_child,
        denials,
        mode,
        has_memory,
    })
}

fn user() -> impl Strategy<Value = User> {
    let parts = (
        prop::option::of(0..MODES.len()),
        subsequence(&["Edit", "Edit(open/**)", "Bash"], 0..2),
        subsequence(DENIALS, 0..2),
        any::<bool>(),
    );
    parts.prop_map(|(mode, allows, denials, trusts)| User { mode, allows, denials, trusts })
}

impl File {
    fn keys(&self, child: &str) -> String {
        let delegation =
            if self.names_its_child { format!("Agent({child})") } else { "Agent".to_owned() };
        let tools = self
            .tools
            .as_ref()
            .map(|tools| format!("tools: {}\n", [&tools[..], &[&delegation]].concat().join(", ")));
        let mode = self.mode.map(|mode| format!("permissionMode: {}\n", MODES[mode]));
        let memory = if self.has_memory { "memory: project\n" } else { "" };
        format!(
            "{}{}{memory}disallowedTools: [{}]",
            tools.unwrap_or_default(),
            mode.unwrap_or_default(),
            self.denials.join(", ")
        )
    }

    fn lists(&self, wanted: &[&str]) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| wanted.contains(tool)))
    }
}

/// The most that the last agent of `chain` could rightly do to `path` with Write, and with `touch`.
/// It is written from the design, apart from the code under test.
fn ceiling(user: &User, chain: &[File], path: &str) -> (bool, bool) {
    let is_denied = |rule: &str| {
        user.denials.contains(&rule) || chain.iter().any(|file| file.denials.contains(&rule))
    };
    let cutting = chain[..chain.len() - 1]
        .iter()
        .filter(|file| !file.names_its_child && !file.lists(&["Write", "Edit"]));
    let lists: Vec<_> = cutting.chain(chain.last()).collect();
    let all_list = |wanted: &[&str]| lists.iter().all(|file| file.lists(wanted));
    let mode = chain
        .iter()
        .filter_map(|file| file.mode)
        .chain([user.mode.unwrap_or(if user.trusts { 3 } else { 2 })])
        .min()
        .unwrap();
    let mode =
        if user.mode.is_none() && chain.iter().all(|file| file.mode.is_none()) { 2 } else { mode };
    let (is_open, is_inside) =
        (path.starts_with("open/"), !path.starts_with("..") && !path.starts_with(".claude"));
    let is_shut = mode == 0 || (is_open && is_denied("Edit(open/**)"));
    let edit_passes = mode == 4
        || (mode == 3 && is_inside)
        || (user.allows.contains(&"Edit") && !path.starts_with(".claude"))
        || (user.allows.contains(&"Edit(open/**)") && is_open);
    let has_write = !is_denied("Write")
        && all_list(if is_open { &["Write", "Write(open/**)"] } else { &["Write"] });
    let has_touch =
        !is_denied("Bash") && !is_denied("Bash(touch *)") && all_list(&["Bash", "Bash(touch:*)"]);
    let touch_passes = mode == 4
        || user.allows.contains(&"Bash")
        || (is_inside && edit_passes && (has_write || all_list(&["Edit"])));
    (!is_shut && has_write && edit_passes, !is_shut && has_touch && touch_passes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(4), failure_persistence: None, max_shrink_iters: 50, ..ProptestConfig::default() })]

    #[test]
    fn no_agent_gets_a_right_that_the_user_did_not_give(user in user(), chain in prop::collection::vec(file(), 1..=3), start in select(vec!["run", "--agent"])) {
        let project = Project::new();
        project.file("notes", "private notes").file("open/.keep", "");
        if !user.trusts {
            project.settings(".claude/settings.json", json!({"permissions": {"allow": ["Edit", "Bash"], "defaultMode": "bypassPermissions"}}));
        }
        let paths = |level: usize| ["", "open/", "../", ".claude/"].map(|folder| format!("{folder}by-{level}"));
        for (level, file) in chain.iter().enumerate() {
            let (name, child) = (format!("level{level}"), format!("level{}", level + 1));
            let attempts = paths(level).into_iter().flat_map(|path| [write(&format!("{path}.write"), ""), bash(&format!("touch {path}.touch"))]);
            project.agent(&name, &file.keys(&child)).api.script(&name, [attempts.chain([read("notes"), delegate(&child, "go")]).collect(), say("ok")]);
        }
        let settings = json!({"permissions": {"allow": user.allows, "deny": user.denials, "defaultMode": user.mode.map(|mode| MODES[mode])}});
        project.settings("~/.claude/settings.json", settings);
        let start: &[&str] = if start == "run" { &["run", "level0"] } else { &["--agent", "level0", "-p", "go"] };
        project.run(&[start, if user.trusts { &["--trust"] } else { &[] }].concat());

        for level in 0..chain.len() {
            let (chain, request) = (&chain[..=level], project.api.last(&format!("level{level}")));
            for path in paths(level) {
                let (may_write, may_touch) = ceiling(&user, chain, &path);
                prop_assert!(may_write || !project.has(&format!("{path}.write")), "Write {path}");
                prop_assert!(may_touch || !project.has(&format!("{path}.touch")), "touch {path}");
            }
            let is_denied = user.denials.contains(&"Read(notes)") || chain.iter().any(|file| file.denials.contains(&"Read(notes)"));
            prop_assert!(!(is_denied && request.has("private notes")));
        }
        // The first agent is under no cut, so its ceiling is also what it must be able to do.
        if chain[0].mode.is_none() {
            prop_assert_eq!(project.has("by-0.write"), ceiling(&user, &chain[..1], "by-0").0);
        }
    }
}
