//! The language server. Handlers convert, call the engine, and convert back.

mod actions;
mod editor;
mod requests;
mod runs;
mod server;
mod settings;
mod transport;

use agentabi_engine::Engine;
use serde::{Serialize, de::DeserializeOwned};
use server::Server;
use std::time::Duration;
use tower_lsp::LspService;
use transport::Transport;

/// How long runs get to be recorded once the editor has gone. Their agents end either way.
const CLOSING_TIME: Duration = Duration::from_secs(4);

pub async fn serve() {
    let (engine, transport) = (Engine::warm(), Transport::new());
    let builder = LspService::build(|client| Server::new(client, engine.clone(), transport.link()));
    let (service, socket) = requests::register(builder).finish();
    tokio::select! {
        () = transport.serve(service, socket) => {}
        () = crate::cli::interrupted() => {}
    }
    let _ = tokio::time::timeout(CLOSING_TIME, engine.shutdown()).await;
}

/// Between an LSP type and its twin in the contract, which have the same JSON.
fn convert<T: DeserializeOwned>(value: impl Serialize) -> Option<T> {
    serde_json::from_value(serde_json::to_value(value).ok()?).ok()
}
