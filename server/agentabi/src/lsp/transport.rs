//! Joins tower-lsp 0.20 to the editor. Each workaround stands beside the fault that it mends.

use super::{input, output::Output, server::Server};
use agentabi_ir::api::{Method, Token, method};
use dashmap::DashMap;
use serde::Serialize;
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::io::{self, BufReader};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower_lsp::{
    ClientSocket, LspService,
    jsonrpc::{Request, Response},
};

const PIPE_BYTES: usize = 1 << 20;
/// After the input has ended, for the responses that are ready.
const FLUSH_TIME: Duration = Duration::from_millis(100);
/// Where the id of one of our requests is put in its params, as handlers are not given it.
const REQUEST_ID: &str = "$request";
/// What a handler returns to tower-lsp once it has sent its own response.
const RESPONDED: &str = "$responded";

/// What handlers use in place of the parts of tower-lsp that fail them.
#[derive(Clone)]
pub struct Link {
    output: Output,
    stops: Arc<DashMap<String, CancellationToken>>,
}

/// Sends the result of one request.
pub struct Responder {
    id: Option<Value>,
    output: Output,
}

/// Fires when the editor cancels a request or its work-done progress.
pub struct Stop {
    pub token: CancellationToken,
    keys: Vec<String>,
    link: Link,
}

impl Link {
    pub fn to_stdio() -> Self {
        Self { output: Output::to_stdout(), stops: Arc::default() }
    }

    /// Returns on `exit` or the end of input, which tower-lsp does not while a handler is pending.
    pub async fn serve(self, service: LspService<Server>, socket: ClientSocket) {
        let (filtered, input) = io::duplex(PIPE_BYTES);
        let is_due = |response: &Response| response.result().is_none_or(|it| it != RESPONDED);
        let server = tower_lsp::Server::new(input, self.output.clone(), socket)
            // The default lets four pending runs block every other message.
            .concurrency_level(usize::MAX)
            .serve(
                service
                    .map_request(move |request| self.reroute(request))
                    .map_response(move |response: Option<Response>| response.filter(is_due)),
            );
        let reading = async {
            let stdin = BufReader::with_capacity(PIPE_BYTES / 16, io::stdin());
            if let Err(error) = input::filter(stdin, filtered).await {
                tracing::warn!(%error, "the editor's messages could not be read");
            }
            tokio::time::sleep(FLUSH_TIME).await;
        };
        tokio::select! {
            () = server => {}
            () = reading => {}
        }
    }

    /// Returns once the message is written, so each sender has one at most in the queue.
    pub async fn progress(&self, token: &Token, value: &(impl Serialize + Sync)) {
        let head = r#"{"jsonrpc":"2.0","method":"$/progress","params":{"token":"#;
        let mut message = format!(r#"{head}{},"value":"#, json!(token)).into_bytes();
        serde_json::to_writer(&mut message, value).expect("the contract's types are JSON");
        message.extend(b"}}");
        self.output.send(message).await;
    }

    /// Takes the request's id back out of its params.
    pub fn responder(&self, params: &mut Value) -> Responder {
        let id = params.as_object_mut().and_then(|fields| fields.remove(REQUEST_ID));
        Responder { id, output: self.output.clone() }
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
                if let (Some(id), Some(fields)) = (&id, params.as_object_mut()) {
                    fields.insert(REQUEST_ID.into(), json!(id));
                    if let method::Run::NAME | method::Round::NAME = ours {
                        let key = format!("request {}", json!(id));
                        self.stops.insert(key, CancellationToken::new());
                    }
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

impl Responder {
    /// Returns what the handler gives to tower-lsp.
    pub fn send<M: Method>(self, result: M::Result) -> Value {
        // Without an id there was only a notification, which nothing answers.
        if let Some(id) = self.id {
            let mut message = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#).into_bytes();
            M::write(&result, &mut message);
            message.push(b'}');
            drop(self.output.send(message));
        }
        RESPONDED.into()
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.keys.iter().for_each(|key| drop(self.link.stops.remove(key)));
    }
}
