//! A permission level as OpenCode's rules, of which the last that matches wins.
//!
//! Ours can only come after the user's, so each of our tables repeats the user's rules, with
//! nothing allowed in them that the level does not allow.

use agentabi_ir::{Failure, Level, Task};

use crate::agents::common::json::Ordered;
use crate::agents::common::{self, Disallowed};
use crate::run::PROTECTED;

const TOOLS: &[&str] =
    &["bash", "edit", "read", "list", "glob", "grep", "webfetch", "websearch", "task", "todowrite"];
/// Every MCP tool is called `server_tool`.
const MCP: &str = "*_*";
const OUTSIDE: &str = "external_directory";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Action {
    Allow,
    Ask,
    Deny,
}

struct Rule<'a> {
    permission: &'a str,
    pattern: &'a str,
    action: Action,
}

/// What the level says of a permission: an action for each pattern.
type Table = Vec<(String, Action)>;

pub(super) fn apply(
    task: &Task,
    own: &Ordered,
    can_ask: bool,
    inline: &mut Ordered,
) -> Result<(), Failure> {
    let tables = tables(task, can_ask)?;
    let shared = rules_in(own);
    let mut write = |place: &[&str], users: &[&Rule<'_>]| {
        let mut set = |permission: &str, rules| {
            inline.set(&[place, &["permission", &key(permission)]].concat(), rules);
        };
        for (permission, ours) in &tables {
            set(permission, combine(permission, ours, users));
        }
        // The pattern for MCP tools matches these too, so they must come again after it.
        let is_denied_mcp = |rule: &&&Rule<'_>| {
            rule.permission.contains('_') && rule.pattern == "*" && rule.action == Action::Deny
        };
        users
            .iter()
            .filter(is_denied_mcp)
            .for_each(|rule| set(rule.permission, Ordered::leaf("deny")));
    };
    write(&[], &shared.iter().collect::<Vec<_>>());
    // An agent's own rules come after the shared ones.
    for (name, agent) in own.get(&["agent"]).into_iter().flat_map(Ordered::entries) {
        write(&["agent", name], &shared.iter().chain(&rules_in(agent)).collect::<Vec<_>>());
    }
    // The primary agent may be defined in Markdown, which is not read here; denying is always safe.
    // The built-in `plan` agent denies edits before the shared rules.
    let primary = super::config::primary_agent(own);
    let denied = tables.iter().filter(|(_, table)| *table == everything(Action::Deny));
    for (agent, permission) in denied.map(|(it, _)| (primary, &**it)).chain([("plan", "edit")]) {
        inline.set(&["agent", agent, "permission", &key(permission)], Ordered::leaf("deny"));
    }
    Ok(())
}

/// A key that the user has would keep its earlier place. This spelling matches the same tool.
fn key(permission: &str) -> String {
    format!("{permission} *")
}

fn everything(action: Action) -> Table {
    vec![("*".to_owned(), action)]
}

fn tables(task: &Task, can_ask: bool) -> Result<Vec<(String, Table)>, Failure> {
    let disallowed = Disallowed::new(task, TOOLS, can_ask)?;
    let allowed = if can_ask { Vec::new() } else { common::preapproved(task, TOOLS)? };
    let is_allowed = |tool: &str| allowed.iter().any(|name| name == tool);
    let level = task.level();
    let mut tables: Vec<(String, Table)> = Vec::new();
    let mut add = |permission: &str, table| tables.push((common::mcp_name("", permission), table));

    let mut outside =
        everything(if level == Level::FullAuto { Action::Allow } else { Action::Ask });
    outside.extend(
        task.additional_dirs.iter().map(|it| (it.join("*").display().to_string(), Action::Allow)),
    );
    if level == Level::FullAuto {
        if !disallowed.commands.is_empty() {
            add("bash", everything(Action::Ask));
        }
    } else {
        let changing = if level == Level::Plan { Action::Deny } else { Action::Ask };
        add(MCP, everything(changing));
        add("doom_loop", everything(Action::Ask));
        let mut edit = everything(changing);
        if !can_ask && (common::accepts_edits(task) || is_allowed("edit")) {
            edit = everything(Action::Allow);
            let places = |name: &str| {
                [name.to_owned(), format!("*/{name}"), format!("{name}/*"), format!("*/{name}/*")]
            };
            edit.extend(
                PROTECTED.iter().copied().flat_map(places).map(|pattern| (pattern, Action::Ask)),
            );
        }
        add("edit", edit);
        // Unless it is denied, a command that names no program runs unasked.
        let unasked = if is_allowed("bash") { Action::Allow } else { Action::Deny };
        add("bash", everything(if can_ask { changing } else { unasked }));
        add(
            "webfetch",
            everything(if is_allowed("webfetch") { Action::Allow } else { Action::Ask }),
        );
        // A subagent's approvals never arrive, and the turn hangs.
        add("task", everything(Action::Deny));
        for tool in allowed.iter().filter(|tool| tool.contains('_')) {
            add(tool, everything(Action::Allow));
        }
    }
    add(OUTSIDE, outside);
    for tool in &disallowed.tools {
        add(tool, everything(Action::Deny));
    }
    Ok(tables)
}

/// Our table, then the user's rules for the same permission, each at least as strict as our table.
fn combine(permission: &str, ours: &Table, users: &[&Rule<'_>]) -> Ordered {
    let floor = ours[0].1;
    if floor == Action::Deny {
        return Ordered::leaf("deny");
    }
    let users = users.iter().filter(|rule| matches(rule.permission, permission));
    let mut entries = indexmap::IndexMap::new();
    let mut put = |pattern: &str, action: Action| {
        entries.shift_remove(pattern);
        entries
            .insert(pattern.to_owned(), Ordered::leaf(["allow", "ask", "deny"][action as usize]));
    };
    ours.iter().for_each(|(pattern, action)| put(pattern, *action));
    for rule in users {
        // The user's own folders stay open, as `additional_dirs` do.
        let is_kept = rule.action >= floor || (rule.permission == OUTSIDE && rule.pattern != "*");
        put(rule.pattern, if is_kept { rule.action } else { floor });
        if rule.pattern == "*" && rule.action == Action::Allow {
            ours.iter().for_each(|(pattern, action)| put(pattern, *action));
        }
    }
    Ordered::Object(entries)
}

/// The user's `ask` rules, which a level that allows more must not answer for them.
pub(super) fn users_asks(task: &Task, own: &Ordered) -> Vec<String> {
    let agent = own.get(&["agent", super::config::primary_agent(own)]);
    let rules = rules_in(own).into_iter().chain(agent.into_iter().flat_map(rules_in));
    let is_lenient = task.level() == Level::FullAuto || common::accepts_edits(task);
    let asks = rules.filter(|rule| is_lenient && rule.action == Action::Ask);
    asks.map(|rule| format!("{}({})", rule.permission, rule.pattern)).collect()
}

/// The rules in the config as a whole, or in one agent's part of it, in order.
fn rules_in(config: &Ordered) -> Vec<Rule<'_>> {
    let action = |value: &Ordered| match value.value().as_str() {
        Some("allow") => Action::Allow,
        Some("ask") => Action::Ask,
        _ => Action::Deny,
    };
    let mut rules = Vec::new();
    // `tools` is the older way to say the same.
    for (tool, is_on) in config.get(&["tools"]).into_iter().flat_map(Ordered::entries) {
        let permission = if matches!(tool, "write" | "patch") { "edit" } else { tool };
        let action = if *is_on.value() == true { Action::Allow } else { Action::Deny };
        rules.push(Rule { permission, pattern: "*", action });
    }
    for (permission, table) in config.get(&["permission"]).into_iter().flat_map(with_wildcard) {
        rules.extend(with_wildcard(table).map(|(pattern, it)| Rule {
            permission,
            pattern,
            action: action(it),
        }));
    }
    rules
}

/// A lone action stands for `{"*": action}`.
fn with_wildcard(value: &Ordered) -> impl Iterator<Item = (&str, &Ordered)> {
    value.entries().chain(value.value().is_string().then_some(("*", value)))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((before, after)) => name.strip_prefix(before).is_some_and(|rest| {
            (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|tail| matches(after, tail))
        }),
        None => pattern == name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::common::json;

    fn table(level: Level, own: &str, path: &[&str]) -> String {
        let mut task = Task::default();
        task.permissions.level = Some(level);
        let mut inline = Ordered::default();
        apply(&task, &json::parse(own).unwrap(), true, &mut inline).unwrap();
        serde_json::to_string(&inline.get(path)).unwrap()
    }

    #[test]
    fn the_users_rules_follow_ours_in_their_order_and_allow_nothing() {
        let own = r#"{"permission": {"bash": {"*": "allow", "rm *": "deny", /* but */ "rm a": "allow"}}}"#;
        let expected = r#"{"*":"ask","rm *":"deny","rm a":"ask"}"#;
        assert_eq!(table(Level::Default, own, &["permission", "bash *"]), expected);
        assert_eq!(table(Level::Plan, own, &["permission", "bash *"]), r#""deny""#);
    }

    #[test]
    fn a_denial_is_kept_in_each_form_that_it_can_take() {
        for own in [
            r#"{"permission": "deny"}"#,
            r#"{"permission": {"*": "deny"}}"#,
            r#"{"tools": {"write": false}}"#,
        ] {
            assert_eq!(
                table(Level::Default, own, &["permission", "edit *"]),
                r#"{"*":"deny"}"#,
                "{own}"
            );
        }
    }

    #[test]
    fn an_agents_own_rules_cannot_allow_more() {
        let own = r#"{"agent": {"build": {"permission": {"edit": "allow"}}}}"#;
        let path = ["agent", "build", "permission", "edit *"];
        assert_eq!(table(Level::Default, own, &path), r#"{"*":"ask"}"#);
    }
}
