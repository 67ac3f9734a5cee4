//! A blocking LSP client that drives the real binary over stdio.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use crate::home::merge;
use crate::{Home, PATIENCE, eventually};

/// Reads from the server only while a method waits, so a test that waits on something else is a
/// stalled editor. The server is killed when this is dropped.
pub struct Client {
    /// Every message so far, in order.
    pub received: Vec<Value>,
    /// Whether the server's own requests are granted as they arrive.
    pub grants_requests: bool,
    server: Child,
    input: Option<ChildStdin>,
    messages: Receiver<Value>,
    next_id: u64,
}

/// A request that streams its events on a token of its own.
#[derive(Clone, Debug)]
pub struct Started {
    pub id: u64,
    pub token: String,
}

#[derive(Debug)]
pub struct Finished {
    pub result: Value,
    /// The `$/progress` values that came before the response.
    pub values: Vec<Value>,
}

impl Finished {
    pub fn events(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().flat_map(events_in)
    }

    pub fn events_of(&self, kind: &str) -> Vec<&Value> {
        self.events().filter(|event| event["type"] == kind).collect()
    }

    /// The answer as it was streamed.
    pub fn text(&self) -> String {
        self.events_of("message_delta").iter().filter_map(|event| event["text"].as_str()).collect()
    }
}

impl Client {
    /// Starts the server with the home's project as its workspace.
    pub fn start(home: &Home) -> Self {
        Self::start_with(home, json!({}))
    }

    /// As [`Self::start`], with `params` merged into those of `initialize`.
    pub fn start_with(home: &Home, params: Value) -> Self {
        let mut client = Self::spawn(home.agentabi().arg("lsp"));
        client.initialize(&home.project, params);
        client
    }

    /// Starts a server without initializing it.
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = mpsc::sync_channel(16);
        thread::spawn(move || {
            while read_message(&mut output).is_some_and(|message| sender.send(message).is_ok()) {}
        });
        let input = server.stdin.take();
        Self { received: Vec::new(), grants_requests: true, server, input, messages, next_id: 0 }
    }

    pub fn initialize(&mut self, folder: &Path, overlay: Value) -> Value {
        let mut params = json!({
            "capabilities": {},
            "workspaceFolders": [{"uri": Self::uri(folder), "name": "project"}],
        });
        merge(&mut params, overlay);
        let result = self.request("initialize", params);
        self.notify("initialized", json!({}));
        result
    }

    /// The path is not escaped, so tests choose the spelling.
    pub fn uri(path: &Path) -> String {
        format!("file://{}", path.display())
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    pub fn send_frame(&mut self, body: &[u8]) {
        let frame = [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
        self.input.as_mut().unwrap().write_all(&frame).expect("the server reads its input");
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_frame(message.to_string().as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn open(&mut self, uri: &str, text: &str) {
        let document = json!({"uri": uri, "languageId": "text", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    /// Sends a request and returns its id.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.send(json!({"id": self.next_id, "method": method, "params": params}));
        self.next_id
    }

    /// The result or the error of a request.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Result<Value, Value> {
        let mut response = self.wait_for("a response", |message| is_response(message, id));
        response.get_mut("result").map(Value::take).ok_or_else(|| response["error"].take())
    }

    /// Waits for a request's result without copying it, for timing.
    #[track_caller]
    pub fn await_result(&mut self, method: &str, params: Value) {
        let id = self.send_request(method, params);
        while !self.received.last().is_some_and(|message| is_response(message, id)) {
            self.receive(method);
        }
        assert!(self.received.last().unwrap().get("result").is_some(), "{method} failed");
    }

    #[track_caller]
    pub fn try_request(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send_request(method, params);
        self.response(id)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.try_request(method, params).expect(method)
    }

    /// Sends a request with a new `partialResultToken`.
    pub fn start_streaming(&mut self, method: &str, mut params: Value) -> Started {
        let token = format!("events-{}", self.next_id);
        params["partialResultToken"] = json!(token);
        Started { id: self.send_request(method, params), token }
    }

    pub fn start_run(&mut self, params: Value) -> Started {
        self.start_streaming("agentabi/run", params)
    }

    /// The first progress value, which names the `run` and the `conversation`.
    #[track_caller]
    pub fn first_value(&mut self, started: &Started) -> Value {
        let message =
            self.wait_for("a progress value", |message| started.value_in(message).is_some());
        message["params"]["value"].clone()
    }

    /// The first event of a type. Panics if the run ends without one.
    #[track_caller]
    pub fn wait_for_event(&mut self, started: &Started, kind: &str) -> Value {
        let find = |message: &Value| {
            events_in(started.value_in(message)?).find(|event| event["type"] == kind).cloned()
        };
        let message = self
            .wait_for(kind, |message| find(message).is_some() || is_response(message, started.id));
        find(&message).unwrap_or_else(|| panic!("the run ended with no {kind}: {message}"))
    }

    #[track_caller]
    pub fn finish(&mut self, started: &Started) -> Finished {
        let result = self.response(started.id).expect("a run ends in a result");
        let before = self.received.iter().take_while(|message| !is_response(message, started.id));
        let values = before.filter_map(|message| started.value_in(message)).cloned().collect();
        Finished { result, values }
    }

    #[track_caller]
    pub fn run(&mut self, params: Value) -> Finished {
        let started = self.start_run(params);
        self.finish(&started)
    }

    /// The first message, past or future, that `matches`.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        for index in 0.. {
            if index == self.received.len() {
                self.receive(what);
            }
            if matches(&self.received[index]) {
                return self.received[index].clone();
            }
        }
        unreachable!()
    }

    #[track_caller]
    fn receive(&mut self, awaited: &str) {
        let message = match self.messages.recv_timeout(PATIENCE) {
            Ok(message) => message,
            Err(error) => {
                let last = self.received.last().map(Value::to_string).unwrap_or_default();
                panic!("waiting for {awaited}: {error}; the last message was {last:.2000}")
            }
        };
        if let (true, Some(id), Some(method)) =
            (self.grants_requests, message.get("id"), message["method"].as_str())
        {
            let result = match method {
                "workspace/applyEdit" => json!({"applied": true}),
                "window/showDocument" => json!({"success": true}),
                _ => Value::Null,
            };
            self.send(json!({"id": id, "result": result}));
        }
        self.received.push(message);
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the server exits", || {
            self.received.extend(self.messages.try_iter());
            self.server.try_wait().unwrap().is_some()
        });
        self.server.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Started {
    fn value_in<'a>(&self, message: &'a Value) -> Option<&'a Value> {
        let is_ours =
            message["method"] == "$/progress" && message["params"]["token"] == *self.token;
        is_ours.then(|| &message["params"]["value"])
    }
}

fn events_in(value: &Value) -> impl Iterator<Item = &Value> {
    value["events"].as_array().into_iter().flatten()
}

fn is_response(message: &Value, id: u64) -> bool {
    message["id"] == id && message.get("method").is_none()
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let headers = output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let headers: Vec<String> = headers.collect();
    let length = headers.first()?.strip_prefix("Content-Length: ");
    let mut body = vec![0; length.expect("stdout carries only LSP").parse().unwrap()];
    output.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).expect("a frame holds JSON"))
}
