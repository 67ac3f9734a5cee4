//! The language server. Handlers convert, call the engine, and convert back.

mod actions;
mod editor;
mod input;
mod output;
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
use transport::Link;

/// How long runs get to be recorded once the editor has gone. Their agents end either way.
const CLOSING_TIME: Duration = Duration::from_secs(4);

pub async fn serve() {
    let (engine, link) = (Engine::warm(), Link::to_stdio());
    let builder = LspService::build(|client| Server::new(client, engine.clone(), link.clone()));
    let (service, socket) = requests::register(builder).finish();
    tokio::select! {
        () = link.serve(service, socket) => {}
        () = crate::cli::interrupted() => {}
    }
    let _ = tokio::time::timeout(CLOSING_TIME, engine.shutdown()).await;
}

/// Between an LSP type and its twin in the contract, which have the same JSON.
fn convert<T: DeserializeOwned>(value: impl Serialize) -> Option<T> {
    serde_json::from_value(serde_json::to_value(value).ok()?).ok()
}
