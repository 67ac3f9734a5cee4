//! Reads a file that is to be sent with a prompt.

use std::path::Path;

use agentabi_ir::{Attachment, ErrorKind, Failure, limits};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::config;

/// An image if the file's name says so, else its text, quoted under `label`.
pub fn read(path: &Path, label: String) -> Result<Attachment, Failure> {
    let metadata = path.metadata().map_err(|error| config::unreadable(path, &error))?;
    if metadata.len() > limits::PROMPT_BYTES as u64 {
        return Err(too_large(&format!("`{label}`")));
    }
    let not_sendable = || {
        Failure::invalid(format!("`{label}` is neither a text file nor an image. Leave it out."))
    };
    if !metadata.is_file() {
        return Err(not_sendable());
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if let kind @ ("png" | "jpeg" | "gif" | "webp") = extension.replace("jpg", "jpeg").as_str() {
        let bytes = std::fs::read(path).map_err(|error| config::unreadable(path, &error))?;
        let (mime, data) = (format!("image/{kind}"), BASE64_STANDARD.encode(bytes));
        return Ok(Attachment::Image { label, mime, data });
    }
    let text = config::read_text(path)?;
    if text.contains('\0') {
        return Err(not_sendable());
    }
    Ok(Attachment::quoted(label, &text))
}

pub(crate) fn too_large(what: &str) -> Failure {
    let limit = limits::PROMPT_BYTES >> 20;
    let message = format!("{what} is over the limit of {limit} MiB. Send less, or name the file.");
    Failure::new(ErrorKind::Limit, message)
}
