//! Every workaround for tower-lsp 0.20, each beside the fault that it mends.

use super::server::Server;
use agentabi_ir::api::{Method, method};
use dashmap::DashMap;
use futures::{
    StreamExt,
    channel::{mpsc, oneshot},
    stream::{self, BoxStream},
};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    borrow::Cow,
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::io::{
    self, AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream,
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower_lsp::{
    ClientSocket, Loopback, LspService,
    jsonrpc::{Id, Request, Response},
};

const PIPE_BYTES: usize = 1 << 20;
/// After the input has ended, for the responses that are ready.
const FLUSH_TIME: Duration = Duration::from_millis(100);
/// Where a cancellable request's own id is put in its params.
const REQUEST_ID: &str = "$request";
/// Answers a request whose params cannot be decoded.
pub const UNDECODABLE: &str = "agentabi/undecodable";

type Outgoing = (Request, oneshot::Sender<()>);

pub struct Transport {
    link: Link,
    outgoing: mpsc::UnboundedReceiver<Outgoing>,
}

/// What handlers use in place of the parts of tower-lsp that fail them.
#[derive(Clone)]
pub struct Link {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    stops: Arc<DashMap<String, CancellationToken>>,
}

/// Fires when the editor cancels a request or its work-done progress.
pub struct Stop {
    pub token: CancellationToken,
    keys: Vec<String>,
    link: Link,
}

impl Transport {
    pub fn new() -> Self {
        let (sender, outgoing) = mpsc::unbounded();
        Self { link: Link { outgoing: sender, stops: Arc::default() }, outgoing }
    }

    pub fn link(&self) -> Link {
        self.link.clone()
    }

    /// Returns on `exit` or the end of input, which tower-lsp does not while a handler is pending.
    pub async fn serve(self, service: LspService<Server>, socket: ClientSocket) {
        let (filtered, input) = io::duplex(PIPE_BYTES);
        let link = self.link;
        let server = tower_lsp::Server::new(input, io::stdout(), Ordered(socket, self.outgoing))
            // The default lets four pending runs block every other message.
            .concurrency_level(usize::MAX)
            .serve(service.map_request(move |request| link.reroute(request)));
        let reading = async {
            if let Err(error) =
                filter(BufReader::with_capacity(PIPE_BYTES / 16, io::stdin()), filtered).await
            {
                tracing::warn!(%error, "the editor's messages could not be read");
            }
            tokio::time::sleep(FLUSH_TIME).await;
        };
        tokio::select! {
            () = server => {}
            () = reading => {}
        }
    }
}

impl Link {
    /// Returns once the writer has taken the message. Through `Client`, a response could overtake
    /// it. The wait is also the backpressure, and bounds the queue to one message for each sender.
    pub async fn progress(&self, token: Value, value: Value) {
        let (taken, wait) = oneshot::channel();
        let params = Value::from_iter([("token", token), ("value", value)]);
        let _ = self
            .outgoing
            .unbounded_send((Request::build("$/progress").params(params).finish(), taken));
        let _ = wait.await;
    }

    /// The stop signal of the request that has these params.
    pub fn stop_of(&self, params: &Value) -> Stop {
        let request = params.get(REQUEST_ID).map(|id| format!("request {id}"));
        let token = request
            .as_ref()
            .and_then(|key| self.stops.get(key).map(|token| token.clone()))
            .unwrap_or_default();
        let progress = params.get("workDoneToken").map(|token| format!("progress {token}"));
        if let Some(key) = &progress {
            self.stops.insert(key.clone(), token.clone());
        }
        Stop { token, keys: request.into_iter().chain(progress).collect(), link: self.clone() }
    }

    fn stop(&self, key: &str) {
        if let Some(token) = self.stops.get(key) {
            token.cancel();
        }
    }

    fn reroute(&self, request: Request) -> Request {
        let (mut name, id, mut params) = request.into_parts();
        let field =
            |key| params.as_ref().and_then(|params| params.get(key)).unwrap_or(&Value::Null);
        match &*name {
            // tower-lsp would drop the handler and answer with an error that Neovim never reports.
            "$/cancelRequest" => {
                self.stop(&format!("request {}", field("id")));
                name = "$/handled".into();
            }
            "window/workDoneProgress/cancel" => self.stop(&format!("progress {}", field("token"))),
            // It refuses even empty params here.
            "shutdown" => params = None,
            // Lua cannot tell an empty object from an empty array.
            ours if ours.starts_with("agentabi/") => {
                params.take_if(|given| given.is_null() || *given == json!([]));
                let params = params.get_or_insert_with(|| json!({}));
                if let (method::Run::NAME | method::Round::NAME, Some(id), Some(fields)) =
                    (ours, &id, params.as_object_mut())
                {
                    fields.insert(REQUEST_ID.into(), json!(id));
                    self.stops.insert(format!("request {}", json!(id)), CancellationToken::new());
                }
            }
            _ => {}
        }
        let mut request = Request::build(name);
        if let Some(id) = id {
            request = request.id(id);
        }
        if let Some(params) = params {
            request = request.params(params);
        }
        request.finish()
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.keys.iter().for_each(|key| drop(self.link.stops.remove(key)));
    }
}

struct Ordered(ClientSocket, mpsc::UnboundedReceiver<Outgoing>);

impl Loopback for Ordered {
    type RequestStream = BoxStream<'static, Request>;
    type ResponseSink = <ClientSocket as Loopback>::ResponseSink;

    fn split(self) -> (Self::RequestStream, Self::ResponseSink) {
        let (requests, responses) = self.0.split();
        let acknowledged = self.1.map(|(message, taken)| {
            let _ = taken.send(());
            message
        });
        (stream::select(requests, acknowledged).boxed(), responses)
    }
}

/// Passes on only what tower-lsp can decode, as one bad frame would end it.
async fn filter(mut input: impl AsyncBufRead + Unpin, mut output: DuplexStream) -> io::Result<()> {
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
    let mended = without_lone_surrogates(text);
    if let Some(is_exit) = check(&mended) {
        return Some((mended, is_exit));
    }
    let Envelope { id, .. } = serde_json::from_str(&mended).ok()?;
    Some((json!({"jsonrpc": "2.0", "id": id, "method": UNDECODABLE}).to_string().into(), false))
}

/// JavaScript strings may hold half a surrogate pair. The replacement has the same UTF-16 length.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
            .expect("the pattern is valid")
    });
    ESCAPE.replace_all(json, |escape: &Captures| {
        if escape.get(1).is_some() { r"\ufffd" } else { &escape[0] }.to_owned()
    })
}
