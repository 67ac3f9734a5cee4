//! A model on loopback that plays a script, so that real agent CLIs run with no account.

mod http;
mod reply;
mod script;
mod tools;
mod wires;

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{oneshot, watch};

pub use reply::{Edit, Reply, ToolCall, Write};
use script::Script;
pub use wires::Wire;

/// A request that the model received.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// The first segment of the path; see [`Model::url_for`].
    pub agent: String,
    pub wire: Wire,
    /// False for side requests, such as for a title, which take nothing from the script.
    pub turn: bool,
    /// The user's text from their latest prompt on, with whatever the agent added to it.
    pub prompt: String,
    pub body: Value,
}

#[derive(Default)]
struct State {
    script: Mutex<Script>,
    requests: Mutex<Vec<Request>>,
    releases: watch::Sender<()>,
}

impl State {
    fn play(&self, replies: Vec<Reply>) {
        *self.script.lock() = Script::new(replies);
        self.requests.lock().clear();
    }
}

/// Serves on a thread of its own until dropped, so it suits both blocking and async tests.
pub struct Model {
    port: u16,
    state: Arc<State>,
    _stop: oneshot::Sender<()>,
}

impl Model {
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(State::default());
        state.play(replies.into_iter().collect());
        let (stop, stopped) = oneshot::channel();
        let served = http::serve(listener, Arc::clone(&state));
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                tokio::select! {
                    () = served => {}
                    _ = stopped => {}
                }
            });
        });
        Self { port, state, _stop: stop }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The base URL for one agent. Its id in the path decides which tool names replies use.
    pub fn url_for(&self, agent: &str) -> String {
        format!("http://127.0.0.1:{}/{agent}", self.port)
    }

    /// Replaces the script and forgets the requests so far.
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.play(replies.into_iter().collect());
    }

    /// Lets every held reply that has been requested so far finish.
    pub fn release(&self) {
        self.state.releases.send_replace(());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    /// The requests that took a reply from the script.
    pub fn turns(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.turn).collect()
    }
}
