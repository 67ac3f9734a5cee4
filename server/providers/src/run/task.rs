//! Checks a task, and puts it in the one form that providers see.

use std::path::{Path, PathBuf};

use agentabi_ir::{Attachment, Failure, Task, limits};
use serde_json::{Value, json};

use crate::{attachments, config};

/// Afterwards folders are absolute, `session_id` is set only to resume, `files` are attachments and
/// `mcp_config` is `{"mcpServers": {…}}`. Doing it twice changes nothing.
pub(crate) fn complete(task: &mut Task) -> Result<(), Failure> {
    let cwd = folder("working_dir", task.working_dir.as_deref().unwrap_or(Path::new(".")))?;
    for extra in &mut task.additional_dirs {
        *extra = folder("additional_dirs", &cwd.join(&extra))?;
    }
    task.session_id.take_if(|id| id.is_empty() || task.resume == Some(false));
    if task.resume == Some(true) && task.session_id.is_none() {
        return Err(Failure::invalid("`resume` needs the `session_id` to resume."));
    }
    if task.timeout.is_some_and(|seconds| seconds.is_nan() || seconds <= 0.0) {
        return Err(Failure::invalid("`timeout` must be more than 0 seconds. Omit it for none."));
    }
    if task.max_turns == Some(0) {
        return Err(Failure::invalid("`max_turns` must be at least 1. Omit it for no limit."));
    }
    if let Some(config) = task.mcp_config.take() {
        task.mcp_config = Some(mcp_config(config, &cwd)?);
    }
    for file in std::mem::take(&mut task.files) {
        task.attachments.push(attachments::read(&cwd.join(&file), file.display().to_string())?);
    }
    task.working_dir = Some(cwd);
    check_size(task)
}

fn folder(option: &str, path: &Path) -> Result<PathBuf, Failure> {
    dunce::canonicalize(path).ok().filter(|path| path.is_dir()).ok_or_else(|| {
        Failure::invalid(format!("`{}` is not a folder. Correct `{option}`.", path.display()))
    })
}

fn mcp_config(config: Value, cwd: &Path) -> Result<Value, Failure> {
    let config = match config {
        Value::String(path) => {
            let path = cwd.join(path);
            serde_json::from_str(&config::read_text(&path)?).map_err(|error| {
                Failure::invalid(format!("`{}` is not valid JSON: {error}.", path.display()))
            })?
        }
        inline => inline,
    };
    match config.get("mcpServers").unwrap_or(&config) {
        Value::Object(servers) if servers.values().all(Value::is_object) => {
            Ok(json!({ "mcpServers": servers }))
        }
        _ => Err(Failure::invalid(
            r#"`mcp_config` must be {"mcpServers": {"NAME": {…}}}, or a file that holds it."#,
        )),
    }
}

fn check_size(task: &Task) -> Result<(), Failure> {
    let sizes = task.attachments.iter().map(|attachment| match attachment {
        Attachment::Text { text, .. } => text.len(),
        Attachment::Image { data, .. } => data.len(),
    });
    if task.prompt.len() + sizes.sum::<usize>() > limits::PROMPT_BYTES {
        return Err(attachments::too_large("The prompt with its context"));
    }
    Ok(())
}
