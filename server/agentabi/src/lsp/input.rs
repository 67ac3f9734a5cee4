//! Passes on only the messages that tower-lsp can decode, as one bad frame would end it.

use agentabi_ir::text::mend_surrogates;
use serde::Deserialize;
use serde_json::json;
use std::borrow::Cow;
use tokio::io::{self, AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tower_lsp::jsonrpc::{Id, Request, Response};

/// Answers a request whose params cannot be decoded.
pub const UNDECODABLE: &str = "agentabi/undecodable";

/// Returns on `exit` or the end of input.
pub async fn filter(
    mut input: impl AsyncBufRead + Unpin,
    mut output: DuplexStream,
) -> io::Result<()> {
    while let Some(frame) = read_frame(&mut input).await? {
        let text = String::from_utf8_lossy(&frame);
        let Some((body, is_exit)) = decodable(&text) else {
            tracing::warn!(bytes = frame.len(), "dropped a message that is not JSON-RPC");
            continue;
        };
        if is_exit {
            break;
        }
        output.write_all(format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes()).await?;
        output.write_all(body.as_bytes()).await?;
    }
    Ok(())
}

async fn read_frame(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut line) = (None, Vec::new());
    let length = loop {
        line.clear();
        if input.read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
        let header = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (header.rsplit_once("content-length:"), length) {
            (Some((_, digits)), _) => length = digits.trim().parse::<u64>().ok(),
            (None, Some(length)) if header.trim().is_empty() => break length,
            _ => {}
        }
    };
    let mut frame = Vec::new();
    input.take(length).read_to_end(&mut frame).await?;
    Ok(Some(frame))
}

/// The message in a form that tower-lsp accepts, and whether it is `exit`.
fn decodable(text: &str) -> Option<(Cow<'_, str>, bool)> {
    #[derive(Deserialize)]
    struct Envelope {
        id: Id,
        #[serde(rename = "method")]
        _method: String,
    }
    let check = |text: &str| match serde_json::from_str::<Request>(text) {
        Ok(request) if !request.method().is_empty() => Some(request.method() == "exit"),
        _ => serde_json::from_str::<Response>(text).ok().map(|_| false),
    };
    if let Some(is_exit) = check(text) {
        return Some((text.into(), is_exit));
    }
    // The replacement has the same UTF-16 length, so positions hold.
    let mended = mend_surrogates(text).map_or(Cow::Borrowed(text), Cow::Owned);
    if let Some(is_exit) = check(&mended) {
        return Some((mended, is_exit));
    }
    let Envelope { id, .. } = serde_json::from_str(&mended).ok()?;
    Some((json!({"jsonrpc": "2.0", "id": id, "method": UNDECODABLE}).to_string().into(), false))
}
